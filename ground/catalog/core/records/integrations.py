"""What has been taken in from OpenLineage, git and dbt."""

from dataclasses import dataclass, field

from ground.catalog.core.space import EVERYONE, ReadersOf, Space
from ground.model.projects import Authorship, LineEdit


@dataclass(frozen=True, slots=True)
class DbtNodes:
    """The ids of a manifest's tables and of its models' scripts, by dbt's keys."""

    datasets: dict[str, str] = field(default_factory=dict)
    scripts: dict[str, str] = field(default_factory=dict)


# By dataset or job: when each OpenLineage facet was last reported.
FACET_TIMES = Space("stamps", dict[str, str], visible_to=ReadersOf(key=(0,)))
# From a crawled URI to the last commit that was recorded for it.
GIT_HEADS = Space("git_followed", str, visible_to=EVERYONE)
# By repository and commit hash: the repository's version.
GIT_COMMITS = Space("git_commits", str, visible_to=ReadersOf(value=lambda version: [version]))
# By script URI and commit hash: the changes that have been recorded.
GIT_APPLIED = Space("git_applied", bool, visible_to=EVERYONE)
# By URI and `text_key`, `code_key` or the time of saving. Only reached from a version of the file.
GIT_AUTHORS = Space("git_written_by", Authorship, visible_to=EVERYONE)
# By URI and `text_key`: the edit that gave that text. Only reached from a version of the file.
GIT_EDITS = Space("git_edits", LineEdit, visible_to=EVERYONE)
# By manifest: the ids of its models and exposures.
DBT_MEMBERS = Space("dbt_members", list[str], visible_to=ReadersOf(value=list))
# By manifest.
DBT_NODES = Space(
    "dbt_nodes",
    DbtNodes,
    visible_to=ReadersOf(value=lambda nodes: [*nodes.datasets.values(), *nodes.scripts.values()]),
)
# By script URI: the `code_key` of its text in the last commit that was recorded.
GIT_CODE_KEYS = Space("git_code_keys", str, visible_to=EVERYONE)
