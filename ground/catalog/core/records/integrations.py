"""What has been taken in from OpenLineage, git and dbt."""

from ground.catalog.core.space import EVERYONE, ReadersOf, Space
from ground.model.projects import Authorship

# By dataset or job: when each OpenLineage facet was last reported.
FACET_TIMES = Space("stamps", dict[str, str], visible_to=ReadersOf(key=(0,)))
# From a crawled URI to the last commit that was recorded for it.
GIT_HEADS = Space("git_followed", str, visible_to=EVERYONE)
# By repository and commit hash: the repository's version.
GIT_COMMITS = Space("git_commits", str, visible_to=ReadersOf(value=lambda version: [version]))
# By script URI and commit hash: the changes that have been recorded.
GIT_APPLIED = Space("git_applied", bool, visible_to=EVERYONE)
# By script URI and `text_key`. It is only ever reached from a version of the script.
GIT_AUTHORS = Space("git_written_by", Authorship, visible_to=EVERYONE)
# By manifest: the ids of its models and exposures.
DBT_MEMBERS = Space("dbt_members", list[str], visible_to=ReadersOf(value=list))
