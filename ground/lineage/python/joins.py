"""Merges, joins and concatenations."""

from ground.lineage import relation
from ground.lineage.join_conditions import join_conditions
from ground.lineage.python.call import PythonCall
from ground.lineage.python.columns import add_step, bound_sources
from ground.lineage.python.values import Frame, Value, flatten, names, relation_of, text
from ground.lineage.relation import Relation, cross_join, merge, union_by_name, union_by_position
from ground.model.script_lineage import STAR


def join(frame: Frame, call: PythonCall) -> Relation:
    left, right = frame.rows, relation_of(call.argument(0, "right", "other"))
    merges = call.name == "merge"
    on = call.argument(2 if merges else 1, "on", "keys")
    how = text(call.argument(1 if merges else 2, "how", "join_type", default=""))
    left_on, right_on = (names(call.keywords.get(side)) for side in ("left_on", "right_on"))
    keys = names(on) or [key for key in left_on if key in right_on]
    if merges and on is None and not left_on and how != "cross":
        keys = [name for name in left.names if name != STAR and right.column(name)]
    equal = zip(left_on or keys, right_on or keys, strict=False)
    call.script.collector.joins += join_conditions((left.find(a), right.find(b)) for a, b in equal)
    side_keys = (*left.select(left_on).fields, *right.select(right_on).fields)
    matched = merge([*(key.sources for key in side_keys), bound_sources(on, frame, call)])
    if frame.library == "polars" and how != "full":
        right = right.without(set(right_on) - set(keys))
    both = relation.join(*_suffixed(left, right, keys, frame.library, call), keys, call.step())
    both = both.filtered(add_step(matched, call.step()))
    return both.with_fields(left.fields) if how.endswith(("semi", "anti")) else both


def _suffixed(
    left: Relation, right: Relation, keys: list[str], library: str, call: PythonCall
) -> tuple[Relation, Relation]:
    """Rename the columns that both sides are known to have."""
    default = {"pandas": ["_x", "_y"], "polars": ["", call.keywords.get("suffix", "_right")]}
    suffixes = call.keywords.get("suffixes") or default.get(library, ["", ""])
    if call.name == "join" and library == "pandas":
        suffixes = [call.keywords.get("lsuffix"), call.keywords.get("rsuffix")]
    if not isinstance(suffixes, list) or len(suffixes) != 2:
        suffixes = [suffixes, suffixes]
    shared = set(left.names) & set(right.names) - {STAR, *keys}
    left, right = (
        side.rename({name: name + text(suffix or "") for name in shared}, call.line)
        for side, suffix in zip((left, right), suffixes, strict=True)
    )
    return left, right


def append(frame: Frame, call: PythonCall) -> Relation:
    union = union_by_position if call.name in ("union", "unionAll") else union_by_name
    return union([frame.rows, relation_of(call.argument(0, "other"))])


def concat(call: PythonCall, library: str) -> Value:
    parts = [relation_of(part) for part in flatten(call.argument(0, "objs", "items"))]
    if call.argument(1, "axis", "how") in (1, "columns", "horizontal"):
        return Frame(cross_join(*parts), library)
    return Frame(union_by_name(parts), library)
