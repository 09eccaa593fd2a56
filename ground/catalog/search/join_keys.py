"""Which tables look as if they join, judged by their names, columns and declared keys."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from ground.model.english import KEY_WORDS
from ground.model.foreign_keys import parse_foreign_keys
from ground.model.names import segments
from ground.model.ranking_terms import word_stem
from ground.model.search_terms import query_words
from ground.model.words import base_name

DECLARED = "/"  # starts a key that a database may declare, which holds across its schemas
# Many tables start with one of these columns, and do not join on it.
_GENERIC = {"id", "name", "date", "year", "code", "key", "type", "index", "rank"}
# A header of only these words, such as `row_id`, does not say what its rows are.
_NUMBERING = {*KEY_WORDS, "row", "record", "serial", "index", "unnamed", "0"}


def offered_keys(name: str, columns: Iterable[str]) -> frozenset[str]:
    """What other tables may call this one: by its name, or by its first column."""
    stems = [word_stem(word) for word in query_words(base_name(name)) if word.isalpha()]
    words = list(query_words(next(iter(columns), "")))
    first = "" if _NUMBERING.issuperset(words) else "".join(map(word_stem, words))
    return frozenset({_declared_key(name, name), "".join(stems), first} - _GENERIC - {""})


def referred_keys(name: str, columns: Iterable[str], foreign_keys: Iterable[str]) -> frozenset[str]:
    """The tables that these columns may refer to."""
    declared = (_declared_key(name, key.parent) for key in parse_foreign_keys(foreign_keys))
    return frozenset(declared).union(*map(_named_by, columns))


def _declared_key(name: str, target: str) -> str:
    """A foreign key names its target in part, and always within its own source."""
    return DECLARED.join(["", name.partition("/")[0], *segments(target)[:1]])


@lru_cache(maxsize=1 << 14)
def _named_by(column: str) -> frozenset[str]:
    """`home_team_id` may refer to a column of that name, or to a table `home_teams` or `teams`."""
    return frozenset(_readings(list(query_words(column)))) - _GENERIC - {""}


def _readings(words: list[str]) -> Iterator[str]:
    yield "".join(map(word_stem, words))
    if words and words[-1] in KEY_WORDS:
        words.pop()
    elif words and words[-1].endswith("id"):
        words[-1] = words[-1].removesuffix("id")
    elif "to" not in words and "id" not in words:  # as in link_to_event and id_driver
        return
    yield "".join(map(word_stem, words))
    yield from map(word_stem, words[-1:])
