"""Rendering a dbt model without dbt, in Jinja's sandbox, so that a preview needs no warehouse."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.sandbox import SandboxedEnvironment

from ground.model.errors import Unreadable

MACRO = re.compile(r"\{%-?\s*macro\s+(\w+).*?\{%-?\s*endmacro\s*-?%\}", re.S)
_ENVIRONMENT = SandboxedEnvironment(
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"], undefined=StrictUndefined
)
_ENVIRONMENT.filters.update(dict.fromkeys(("as_text", "as_bool", "as_number"), lambda value: value))

_TYPES = {
    "string": "TEXT", "int": "integer", "bigint": "bigint", "float": "float",
    "numeric": "numeric(28,6)", "boolean": "boolean", "timestamp": "timestamp",
}  # fmt: skip
# The commonest of dbt's own macros, for a checkout with no manifest to take them from.
_CROSS_DATABASE: dict[str, Callable[..., str]] = {
    **{f"type_{name}": partial(str, sql) for name, sql in _TYPES.items()},
    "cast": lambda field, type: f"cast({field} as {type})",
    "safe_cast": lambda field, type: f"cast({field} as {type})",
    "concat": lambda fields: " || ".join(fields),
    "hash": lambda field: f"md5(cast({field} as TEXT))",
    "current_timestamp": lambda: "current_timestamp",
    "date_trunc": lambda datepart, date: f"date_trunc('{datepart}', {date})",
    "any_value": lambda expression: f"any_value({expression})",
    "bool_or": lambda expression: f"bool_or({expression})",
    "length": lambda expression: f"length({expression})",
    "string_literal": lambda value: f"'{value}'",
}

# From a package, or "" for any, and a macro's name, to its text.
FindMacro = Callable[[str, str], str | None]


class _Return(Exception):
    """How dbt's `return` leaves a macro."""


class _Package:
    def __init__(self, macro: Callable[[str], object]) -> None:
        self._macro = macro

    def __getitem__(self, name: str) -> object:
        return self._macro(name)


class Renderer:
    """Whatever asks the warehouse or the environment cannot be rendered."""

    def __init__(self, variables: Mapping[str, Any], find_macro: FindMacro, adapter: str) -> None:
        self._variables, self._find_macro, self._adapter = variables, find_macro, adapter

    def render(self, template: str, this: str, **references: Callable[..., str]) -> str:
        """`references` are `ref` and `source`. Raises Unreadable."""
        context: dict[str, Any] = {
            **references,
            "config": lambda *_, **__: "",
            "this": this,
            "var": self._variable,
            "is_incremental": lambda: False,
            "execute": True,
            "return": _leave,
            "log": lambda *_, **__: "",
            "target": {"type": self._adapter},
        }
        context["adapter"] = {
            "dispatch": partial(self._dispatch, context),
            "quote": lambda name: f'"{name}"',
        }
        try:
            return str(_template(template).render(self._with_names(template, context)))
        except Exception as error:  # a template can raise anything
            raise Unreadable(f"It cannot be rendered without dbt: {error!s:.120}.") from None

    def _variable(self, name: str, *given: Any, **named: Any) -> Any:
        if name not in self._variables and not (given or named):
            raise LookupError(f"the variable {name} has no value")
        value = self._variables.get(name, next(iter((*given, *named.values())), None))
        if isinstance(value, str) and "{{" in value:
            raise LookupError(f"the variable {name} is a template")
        return value

    def _with_names(self, text: str, context: dict[str, Any], package: str = "") -> dict[str, Any]:
        """The context, with each macro and package that the text calls."""
        names: dict[str, Any] = {}
        for name, dot in set(re.findall(r"(?<![\w.])(\w+)(?:(\.)\w+)?\s*\(", _tags(text))):
            if name in context or name in _ENVIRONMENT.globals:
                continue
            if dot:
                names[name] = _Package(partial(self._macro, context, name))
            else:
                names[name] = partial(self._call, context, ("", package), name)
        return names | context

    def _macro(self, context: dict[str, Any], package: str, name: str) -> Callable[..., object]:
        if (package, name) == ("dbt_utils", "star"):
            return _star
        return partial(self._call, context, (package,), name)

    def _dispatch(self, context: dict[str, Any], name: str, *given: str, **named: str) -> object:
        packages = ("", *given, *named.values())
        for package in packages:
            for prefix in (self._adapter, "default"):
                if self._find_macro(package, f"{prefix}__{name}"):
                    return partial(self._call, context, (package,), f"{prefix}__{name}")
        return Undefined(name=name)

    def _call(
        self,
        context: dict[str, Any],
        packages: tuple[str, ...],
        name: str,
        /,
        *args: Any,
        **named: Any,
    ) -> object:
        for package in packages:
            if text := self._find_macro(package, name):
                module = _template(text).make_module(self._with_names(text, context, package))
                try:
                    return vars(module)[name](*args, **named)
                except _Return as returned:
                    return returned.args[0]
        if name in _CROSS_DATABASE and {"", "dbt"} & {*packages}:
            return _CROSS_DATABASE[name](*args, **named)
        raise LookupError(f"it needs {'.'.join(filter(None, (packages[0], name)))}")


@cache
def _template(text: str) -> Any:
    return _ENVIRONMENT.from_string(text)


def _tags(text: str) -> str:
    return " ".join(re.findall(r"\{\{.*?\}\}|\{%.*?%\}", text, re.S))


def _leave(value: object) -> None:
    raise _Return(value)


def _star(*given: Any, **named: Any) -> str:
    """dbt_utils.star asks the warehouse for the columns, which the catalog knows too."""
    named.pop("from", None)
    named.pop("quote_identifiers", None)
    alias, excluded = named.pop("relation_alias", None), named.pop("except", ())
    if named or len(given) > 1:
        raise LookupError("it renames columns with dbt_utils.star")
    return f"{alias}." * bool(alias) + "*" + f" EXCEPT ({', '.join(excluded)})" * bool(excluded)
