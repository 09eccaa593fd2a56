"""The wrangler's menu: a form for each transform, and the step that a filled form stands for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from flask import request

from ground.model.browsing import Grid
from ground.model.errors import Invalid
from ground_api.web.request_context import form_list

if TYPE_CHECKING:
    from ground.wrangling.steps import Step

Control = Literal["text", "code", "names", "choice", "choices", "check", "examples"]

EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class FormField:
    """A form's control for one key of a step. A choice is among the columns, or else `options`."""

    key: str
    label: str
    control: Control = "text"
    hint: str = ""
    optional: bool = False
    options: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Transform:
    menu: str
    label: str
    verb: str
    fields: tuple[FormField, ...]


_COLUMN, _COLUMNS = (
    FormField("column", "Column", "choice"),
    FormField("columns", "Columns", "choices"),
)
_INTO = FormField("into", "New column")
_NAMES = FormField("into", "New columns", "names", "Separate the names with commas.")
_WHERE = FormField("where", "Condition", "code", "Such as amount > 0 AND unit = 'kg'")
_PATTERN = FormField("pattern", "Pattern", "code")
_REPLACEMENT = FormField(
    "replacement", "Replacement", "code", r"\1 is the first group.", optional=True
)
_NEW_VALUE = FormField("new", "Replacement", hint="Leave it empty for null.", optional=True)
_OF_THE_CELL = FormField("expression", "Formula", "code", "The cell is called value: UPPER(value)")
_OF_THE_ROW = FormField("expression", "Formula", "code", "Such as price * quantity")
_FILLER = FormField("value", "With this value", optional=True)
_DOWN = FormField("down", "Or with the value above", "check")
_TYPES = ("string", "integer", "float", "boolean", "date", "timestamp")
_TYPE = FormField("to", "Type", "choice", options=_TYPES)
_DATE_FORMAT = FormField("format", "Format of dates", "code", "Such as %d/%m/%Y", optional=True)
_GLUE = FormField("glue", "Put between them", optional=True)
_FOLDED = FormField("into", "Column for their values"), FormField("names", "Column for their names")
_UNFOLDED = FormField("names", "Names from", "choice"), FormField("values", "Values from", "choice")
_QUERY = FormField("text", "Query", "code", "Such as SELECT unit, SUM(amount) GROUP BY unit")

_MENUS: dict[str, list[tuple[str, str, tuple[FormField, ...]]]] = {
    "Split": [
        ("Split by example", "split", (FormField("examples", "Examples", "examples"), _NAMES)),
        ("Split at a separator", "split", (_COLUMN, FormField("at", "Separator"), _NAMES)),
        ("Split at a pattern", "split", (_COLUMN, _PATTERN, _NAMES)),
        ("Divide by a condition", "divide", (_COLUMN, _WHERE, _NAMES)),
    ],
    "Values": [
        ("Replace a value", "replace", (_COLUMN, FormField("old", "Value"), _NEW_VALUE)),
        ("Rewrite by a pattern", "format", (_COLUMNS, _PATTERN, _REPLACEMENT)),
        ("Rewrite by a formula", "format", (_COLUMNS, _OF_THE_CELL)),
        ("Fill empty cells", "fill", (_COLUMNS, _FILLER, _DOWN)),
        ("Change the type", "cast", (_COLUMNS, _TYPE, _DATE_FORMAT)),
    ],
    "Columns": [
        ("Add a column", "add", (FormField("column", "Name"), _OF_THE_ROW)),
        ("Rename", "rename", (_COLUMN, FormField("to", "New name"))),
        ("Copy", "copy", (_COLUMN, _INTO)),
        ("Merge", "merge", (_COLUMNS, _INTO, _GLUE)),
        ("Drop", "drop", (_COLUMNS,)),
    ],
    "Rows": [
        ("Keep some rows", "select", (_WHERE,)),
        ("Fold columns into rows", "fold", (_COLUMNS, *_FOLDED)),
        ("Unfold rows into columns", "unfold", _UNFOLDED),
        ("Query", "query", (_QUERY,)),
    ],
}
TRANSFORMS = {
    label.lower().replace(" ", "-"): Transform(menu, label, verb, fields)
    for menu, choices in _MENUS.items()
    for label, verb, fields in choices
}


def step_in_form() -> "Step":
    """Raises Invalid, saying what the request's form lacks."""
    from ground.wrangling.recipe import read_step

    if (transform := TRANSFORMS.get(request.form.get("do", ""))) is None:
        raise Invalid("Choose a transform from the menus.")
    keys = {field.key: value for field in transform.fields if (value := _value(field))}
    if "examples" in keys:
        keys["column"] = request.form.get("column")
    if transform.verb == "replace":
        keys["values"] = {keys.pop("old", ""): keys.pop("new", "")}
    return read_step({"do": transform.verb, **keys})


def examples_for(grid: Grid, column: str) -> list[str]:
    """A few of a column's values to mark up, as unlike each other as those in view allow."""
    from ground.model.shapes import shape_of
    from ground.wrangling.splitting.marking import escaped

    at = grid.columns.index(column)
    values = list(dict.fromkeys(filter(None, (row.cells[at] for row in grid.rows))))
    unlike = {(shape_of(value), len(value)): value for value in reversed(values)}
    chosen = dict.fromkeys([*sorted(unlike.values(), key=values.index), *values])
    return [*map(escaped, chosen)][:EXAMPLES]


def _value(field: FormField) -> Any:
    texts = request.form.getlist(field.key)
    match field.control:
        case "choices":
            return texts
        case "names":
            return form_list(field.key)
        case "check":
            return bool(texts)
        case "examples":
            from ground.wrangling.splitting.marking import marked_examples

            return marked_examples(texts)
    return "".join(texts)
