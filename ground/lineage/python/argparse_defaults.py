"""Command-line parsers and settings objects. Each option is assumed to have its default value."""

import ast
from collections.abc import Callable

from ground.lineage.python import strings
from ground.lineage.python.call import PythonCall
from ground.lineage.python.values import UNKNOWN, FunctionValue, Object, Value, names

NAMESPACES = {"types.SimpleNamespace", "argparse.Namespace"}
# Calls that wrap the default value of a parameter or a field.
DEFAULT_WRAPPERS = {"typer.Option", "typer.Argument", "dataclasses.field", "pydantic.Field"}


def call_function(name: str, call: PythonCall) -> Value:
    if name == "argparse.ArgumentParser":
        return Object(is_parser=True)
    if name in NAMESPACES:
        return Object(dict(call.keywords))
    if name in DEFAULT_WRAPPERS:
        return call.argument(0, "default", default=UNKNOWN)
    return _option(call) if name == "click.option" else NotImplemented


def _option(call: PythonCall) -> dict[str, Value]:
    """The default that an option of argparse or click declares, under its parameter's name."""
    flags, default = names(list(call.arguments)), call.keywords.get("default")
    if not flags or default is None:
        return {}
    flag = max(flags, key=lambda flag: (not flag.startswith("-"), len(flag)))
    name = str(call.keywords.get("dest") or flag.lstrip("-").replace("-", "_"))
    is_path = getattr(call.keywords.get("type"), "name", "") == "pathlib.Path"
    return {name: strings.as_path(default) if is_path else default}


def parser_method(call: PythonCall) -> Value:
    """A method of argparse's parser. One object models the parser, its groups and its result."""
    parser: Object = call.receiver
    if call.name == "add_argument":
        parser.attributes |= _option(call)
    return [parser, UNKNOWN] if call.name == "parse_known_args" else parser


def declared_defaults(
    command: FunctionValue, value_of: Callable[[ast.expr], Value]
) -> dict[str, Value]:
    """The defaults that click's decorators give to a function's parameters."""
    defaults: dict[str, Value] = {}
    for option in map(value_of, getattr(command.node, "decorator_list", ())):
        defaults |= option if isinstance(option, dict) else {}
    return defaults
