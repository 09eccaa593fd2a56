"""Suggest the recipe step that would fix each group of discrepancies."""

from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa

from ground.model.discrepancy import ColumnStructure, Discrepancy
from ground.model.labels import MaskedValue
from ground.model.recipe import Suggestion
from ground.wrangling.algebra.evaluation import BatchScope
from ground.wrangling.algebra.parser import parse_expression
from ground.wrangling.recipe import Recipe
from ground.wrangling.steps import Divide, Format, Query, Replace, Step

# A table of replacements longer than this is not something that a person would read.
MAX_REPLACEMENTS = 200
MAX_EXAMPLES = 10_000  # of one group, to test a rule on

# Rules that leave good values unchanged, so they also fix bad values not yet seen.
_RULES = {
    "TRIM(value)": "Trim the outer spaces.",
    "REPLACE_PATTERN(TRIM(value), '\\s+', ' ')": "Trim the spaces, and leave one between words.",
    "REPLACE_PATTERN(value, '^([-+]?[\\d.,]*\\d) *[^\\d\\s]\\D*$', '\\1')": "Remove the unit.",
}
# Rules that would change good values too, so they are applied only to those that do not fit.
_CONDITIONAL_RULES = {
    "UPPER(value)": "Put them in capitals.",
    "LOWER(value)": "Put them in lower case.",
    "TITLE(value)": "Capitalise their words.",
    "REPLACE_PATTERN(value, '^(.*), (.*)$', '\\2 \\1')": "Swap the parts around the comma.",
    "TO_STRING(TO_FLOAT(value))": "Write them as plain numbers.",
    "FORMAT_TIME(value, '%Y-%m-%d')": "Write them as ISO dates.",
    **{
        f"REPLACE_PATTERN(value, '[^\\pL\\d]+', '{mark}')": f'Part their components with "{mark}".'
        for mark in "-/. "
    },
}

_Fix = tuple[str, Step]


def suggest(
    discrepancies: Iterable[Discrepancy], structures: Mapping[str, ColumnStructure]
) -> tuple[Suggestion, ...]:
    """A step for each group that has a safe one, in the order in which the groups come.

    Steps that only set values aside come last, after the others have fixed what they can.
    An outlier or a repeated key needs a person's judgement, and gets none.
    """
    groups: dict[tuple[str | None, str, str], list[Discrepancy]] = {}
    for found in discrepancies:
        group = groups.setdefault((found.column, found.kind, found.cause), [])
        if len(group) < MAX_EXAMPLES:
            group.append(found)
    fixes = [
        (group[0], *fix)
        for (column, _, _), group in groups.items()
        if (fix := _fix(group, structures.get(column or "")))
    ]
    suggestions: dict[str, Suggestion] = {}
    for first, effect, step in sorted(fixes, key=lambda each: isinstance(each[2], Divide)):
        recipe = str(Recipe.of(step))
        suggestions.setdefault(recipe, Suggestion(f"{first.reason} {effect}", recipe, first.column))
    return tuple(suggestions.values())


def _fix(group: Sequence[Discrepancy], structure: ColumnStructure | None) -> _Fix | None:
    column, kind = group[0].column, group[0].kind
    if kind == "duplicate_row":
        return "Keep the first of each.", Query("SELECT DISTINCT *")
    # A masked value is in no file, so a step that names one would change nothing.
    advice = {
        found.value: found.suggestion
        for found in group
        if found.value is not None
        and not any(MaskedValue.parse(text or "") for text in (found.value, found.suggestion))
    }
    # A value that is wrong in one row may be right in another, so no replacement is safe.
    if column is None or not advice or kind in ("dependency", "duplicate_key", "drift"):
        return None
    if kind == "placeholder":
        return "Make it null.", Replace(column, dict.fromkeys(advice, ""))
    fits = _fits(structure) if structure and structure.forms else None
    if rule := _rule(column, advice, fits if kind in ("structure", "notation") else None):
        return rule
    known = {value: better for value, better in advice.items() if better is not None}
    if known:
        shown = dict(list(known.items())[:MAX_REPLACEMENTS])
        return "Replace each with the likely right value.", Replace(column, shown)
    if kind == "structure" and fits:
        where = fits.replace("value", _quoted(column, '"'), 1)
        return "Move the values that do not fit to a column of their own.", Divide(
            column, where, (column, f"{column}_other")
        )
    return None


def _rule(column: str, advice: Mapping[str, str | None], fits: str | None) -> _Fix | None:
    """A rule that turns each value into its suggestion or, lacking one, the column's pattern."""
    candidates = {rule: (rule, reason) for rule, reason in _RULES.items()}
    if fits:
        candidates |= {r: (f"IF({fits}, value, {r})", why) for r, why in _CONDITIONAL_RULES.items()}
    for rule, (expression, reason) in candidates.items():
        fixed = _evaluate(rule, list(advice))
        fitting = _evaluate(fits or "FALSE", fixed)
        outcomes = zip(advice.items(), fixed, fitting, strict=True)
        if all(new != old and (new == best if best else ok) for (old, best), new, ok in outcomes):
            return reason, Format((column,), expression)
    return None


def _fits(structure: ColumnStructure) -> str:
    regex = "|".join(form.regex for form in structure.forms)
    return "MATCHES(value, " + _quoted(f"^(?:{regex})$", "'") + ")"


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, quote * 2) + quote


def _evaluate(expression: str, values: Sequence[object]) -> list[object]:
    scope = BatchScope(pa.record_batch({"value": pa.array(values, pa.string())}))
    return list(scope.column(parse_expression(expression)).to_pylist())
