"""The standard's types, options, quality rules and service levels, each as one of our rules."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from ground.contracts.document import Value
from ground.model.contracts import Comparison, Rule, RuleKind, Threshold

LOGICAL_TYPES = ("string", "integer", "number", "boolean", "date", "timestamp", "time")
# For a column that gives only its physical type.
PHYSICAL_TYPES = {
    "integer": r"u?(?:tiny|small|medium|big|huge)?int(?:eger|\d+)?|long|(?:big)?serial",
    "number": r"(?:decimal|numeric|number|float|double|real)\b.*|float\d+",
    "string": r"n?(?:var)?char.*|text|string",
    "boolean": r"bool(?:ean)?",
    "timestamp": r"timestamp.*|datetime.*",
    "date": "date",
}
LIMITS: dict[str, tuple[RuleKind, Comparison]] = {
    "minimum": ("range", ">="),
    "maximum": ("range", "<="),
    "exclusiveMinimum": ("range", ">"),
    "exclusiveMaximum": ("range", "<"),
    "minLength": ("length", ">="),
    "maxLength": ("length", "<="),
    "multipleOf": ("multiple", "="),
}
FORMATS = {
    "email": r"^[^@ ]+@[^@ ]+[.][^@ ]+$",
    "uuid": r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
}
OPERATORS: dict[str, Comparison] = {
    "mustBe": "=",
    "mustNotBe": "!=",
    "mustBeGreaterThan": ">",
    "mustBeGreaterOrEqualTo": ">=",
    "mustBeLessThan": "<",
    "mustBeLessOrEqualTo": "<=",
    "mustBeBetween": "between",
    "mustNotBeBetween": "not between",
}
QUALITY_KEYS = (*OPERATORS, "metric", "arguments", "query", "unit", "severity")
# With the names that version 3.0 had for them.
METRICS: dict[str, RuleKind] = {
    **dict.fromkeys(("nullValues", "missingValues", "nullCheck"), "missing"),
    **dict.fromkeys(("invalidValues", "validValues"), "invalid"),
    **dict.fromkeys(("duplicateValues", "duplicateCount"), "duplicates"),
    "rowCount": "rows",
}
NOT_BLOCKING = ("info", "warning", "warn", "low", "minor", "trivial")
AGES: dict[str, RuleKind] = {
    **dict.fromkeys(("latency", "ly", "freshness"), "freshness"),
    **dict.fromkeys(("retention", "re"), "retention"),
}
SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86400),
    **dict.fromkeys(("w", "week"), 7 * 86400),
    **dict.fromkeys(("mo", "month"), 30 * 86400),
    **dict.fromkeys(("y", "yr", "year"), 365 * 86400),
}


def unsupported(
    name: str, at: Value, columns: tuple[str, ...], why: str, *, blocking: bool = True
) -> Rule:
    """A rule that is always reported as not checked."""
    return Rule(
        kind="unsupported",
        name=name,
        columns=columns,
        argument=why,
        blocking=blocking,
        line=at.line,
    )


def type_rule(element: Value, column: str) -> Iterator[Rule]:
    physical = element.text_of("physicalType").lower()
    implied = (ours for ours, theirs in PHYSICAL_TYPES.items() if re.fullmatch(theirs, physical))
    given = element.get("logicalType")
    if given and given.text() not in LOGICAL_TYPES:
        raise given.error(f"logicalType is one of {', '.join(LOGICAL_TYPES)}, object and array.")
    if kind := given.text() if given else next(implied, ""):
        line = (given or element).line
        yield Rule(kind="type", name=f"type {kind}", columns=(column,), argument=kind, line=line)


def option_rules(element: Value, column: str) -> Iterator[Rule]:
    at = (column,)
    if listed := element.get("enum"):
        items = (one.required("value") if one.is_mapping else one for one in listed.items())
        values = tuple(one.text() for one in items if not one.is_null)
        yield Rule(kind="invalid", name="enum", columns=at, values=values, line=listed.line)
    if not (options := element.get("logicalTypeOptions")):
        return
    options.refuse_typos([*LIMITS, "pattern", "format"])
    for key, value in options.fields.items():
        name, text = f"{key} {value.text()}", value.text()
        rule = Rule(kind="invalid", name=name, columns=at, argument=text, line=value.line)
        if key.startswith("exclusive") and text in ("true", "false"):
            continue  # version 3.0's way, which qualifies the limit beside it
        if key in LIMITS:
            _check_limit(value, may_be_time=LIMITS[key][0] == "range")
            is_exclusive = options.text_of(f"exclusive{key.title()}") == "true"
            kind, comparison = LIMITS[f"exclusive{key.title()}" if is_exclusive else key]
            yield replace(rule, kind=kind, comparison=comparison)
        elif key == "pattern":
            yield _with_pattern(rule, value)
        elif key == "format" and text in FORMATS:
            yield replace(rule, argument=FORMATS[text])
        else:  # these describe a column more than they constrain it
            yield unsupported(name, value, at, "Ground does not check this.", blocking=False)


def _check_limit(limit: Value, *, may_be_time: bool) -> None:
    if may_be_time and re.match(r"\d{4}-\d\d-|\d\d:\d\d", limit.text()):
        try:
            datetime.fromisoformat(re.sub(r"^(?=\d\d:)", "2000-01-01T", limit.text()))
        except ValueError:
            raise limit.error(f"{limit.key} must be a number or an ISO 8601 date.") from None
    elif limit.number() <= 0 and limit.key == "multipleOf":
        raise limit.error("multipleOf must be above 0.")


def _with_pattern(rule: Rule, pattern: Value) -> Rule:
    """A pattern that is valid, but is beyond RE2, is not checked."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern.text(), options)
    except re2.error:
        try:
            re.compile(pattern.text())
        except (re.error, RecursionError, OverflowError) as error:
            raise pattern.error(f"The pattern is not a regular expression: {error}.") from None
        why = "Patterns are RE2's, which has no look-around and no backreferences."
        return replace(rule, kind="unsupported", argument=why)
    return replace(rule, argument=pattern.text())


def quality_rule(check: Value, columns: tuple[str, ...]) -> Rule:
    check.refuse_typos(QUALITY_KEYS)
    metric = check.text_of("metric", check.text_of("rule"))
    implied = "library" if metric else "sql" if check.get("query") else "text"
    kind, own_name = check.text_of("type", implied), check.text_of("name", check.text_of("id"))
    blocking = check.text_of("severity").lower() not in NOT_BLOCKING
    if kind == "text":
        why = "It is a description for people."
        return unsupported(own_name or "text", check, columns, why, blocking=False)
    if kind == "custom":
        why = f"It is for another engine: {check.text_of('engine', 'none is named')}."
        return unsupported(own_name or "custom", check, columns, why, blocking=blocking)
    if kind not in ("library", "sql"):
        raise check.fields["type"].error("A rule's type is one of library, sql, text and custom.")
    if kind == "library" and not metric:
        raise check.error('A library rule needs "metric".')
    if kind == "library" and metric not in METRICS:
        why = f"The standard has no metric {metric}."
        return unsupported(own_name or metric, check, columns, why, blocking=blocking)
    thresholds = tuple(_threshold(check.fields[key]) for key in OPERATORS if check.get(key))
    if not thresholds and (kind == "sql" or check.get("metric") or metric == "rowCount"):
        raise check.error("The rule needs a threshold, such as mustBe: 0.")
    percent = kind == "library" and check.text_of("unit").lower() in ("percent", "percentage", "%")
    limits = " and ".join(f"{one}{'%' * percent}" for one in thresholds)
    rule = Rule(
        kind="sql" if kind == "sql" else METRICS[metric],
        name=own_name or f"{metric or 'sql'} {limits}".strip(),
        columns=columns,
        percent=percent,
        blocking=blocking,
        line=check.line,
    )
    rule = replace(rule, thresholds=thresholds or rule.thresholds)
    if kind == "sql":
        return replace(rule, argument=check.required("query").text())
    return _with_arguments(rule, check)


def _with_arguments(rule: Rule, check: Value) -> Rule:
    arguments = check.get("arguments") or check

    def listed(key: str) -> tuple[str, ...] | None:
        found = arguments.get(key)
        return tuple(one.text() for one in found.items() if not one.is_null) if found else None

    if rule.kind == "rows":
        return replace(rule, columns=(), percent=False)
    if rule.kind == "duplicates":
        return replace(rule, columns=rule.columns or listed("properties") or ())
    if not rule.columns:
        return replace(rule, kind="unsupported", argument="This metric belongs under a property.")
    if rule.kind == "missing":
        return replace(rule, values=listed("missingValues"))
    rule, pattern = replace(rule, values=listed("validValues")), arguments.get("pattern")
    if rule.values is None and pattern is None:
        raise check.error("invalidValues needs validValues or a pattern under arguments.")
    return _with_pattern(rule, pattern) if pattern else rule


def _threshold(given: Value) -> Threshold:
    comparison = OPERATORS[given.key]
    if "between" not in comparison:
        return Threshold(comparison, (given.number(),))
    numbers = tuple(one.number() for one in given.items())
    if len(numbers) != 2 or numbers[0] > numbers[1]:
        raise given.error(f"{given.key} takes two numbers, the lower first.")
    return Threshold(comparison, numbers)


def service_level_rule(level: Value, column: str) -> Rule:
    """Freshness and retention are measured on `column`. Other levels are promises to people."""
    name, value = level.required("property").text(), level.required("value")
    if name not in AGES:
        return unsupported(name, level, (), "It is not a property of the rows.", blocking=False)
    unit = level.text_of("unit", "d").lower()
    seconds = SECONDS.get(unit) or SECONDS.get(unit.removesuffix("s"))
    amount = value.text()
    if short := re.fullmatch(r"P?T?([\d.]+) ?([a-z]+|[DHWY])", amount):
        amount, unit = short[1], short[2].lower()
        seconds = SECONDS.get(unit) or SECONDS.get(unit.removesuffix("s"))
    name = f"{name} {amount} {unit}"
    if not seconds or not re.fullmatch(r"\d+(\.\d+)?", amount):
        return unsupported(name, level, (), "Give it as a number and a unit, such as 4 and d.")
    if not column:
        return unsupported(name, level, (), 'Name a column of times in its "element".')
    return Rule(
        kind=AGES[name.split()[0]],
        name=name,
        columns=(column,),
        thresholds=(Threshold("<=", (float(amount) * seconds,)),),
        line=level.line,
    )
