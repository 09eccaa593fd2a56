"""The stored functions that read a dataset. One that only returns rows is on no lineage edge."""

import re
from collections.abc import Collection

from ground.catalog.core.names import names_of
from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.records.lineage import MENTIONS, SCRIPT_LINKS
from ground.model.blame import Dependent
from ground.model.dataset import NAME, content_version
from ground.model.names import ROUTINE, segments
from ground.storage.ports import GraphStore

_ALL_COLUMNS = r"(?:select|distinct|[,.])\s*\*"


def routines_reading(
    store: GraphStore, id: str, column: str | None, listed: Collection[str]
) -> list[Dependent]:
    """Those that read the dataset and name the column or `*`, unless they are `listed` already."""
    words = segments(names_of(store, [id])[id])[:1]
    scripts = [script for word in words for _, script in MENTIONS.scan(store, f"{word}\n")]
    names_column = re.compile(rf"(?<!\w){re.escape(column or '')}(?!\w)|{_ALL_COLUMNS}", re.I)
    found = []
    for script, head in store.latest(scripts).items():
        name, version = str(head.tags.get(NAME)), content_version(head)
        if name.endswith(ROUTINE) and name not in listed and not head.removed:
            links, code = SCRIPT_LINKS.get(store, version), CODE.get(store, version)
            reads = links and code and id in (*links.inputs, *links.outputs)
            if reads and code and (column is None or names_column.search(code.text)):
                found.append(Dependent(script, name, version, (), (), False, False))
    return sorted(found, key=lambda dependent: dependent.name)
