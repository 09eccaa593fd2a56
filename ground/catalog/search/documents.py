"""An item as the index holds it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ground.catalog.core.records.datasets import ANALYSES, SKETCHES
from ground.catalog.core.records.privacy import LABELS
from ground.catalog.core.records.stewardship import USAGE_TOTALS
from ground.catalog.privacy.masking_gate import masked_columns
from ground.catalog.search.hits import SOURCE, folder_of, popularity, source_of
from ground.catalog.search.join_keys import offered_keys, referred_keys
from ground.model import dataset as tag
from ground.model.dataset import content_version, description_of
from ground.model.graph import Item, Version
from ground.model.labels import MaskedValue
from ground.model.names import stem
from ground.model.profile import FrequentValue
from ground.model.ranking_terms import hashed_term, name_terms, prose_terms, value_terms
from ground.model.search import Features, Hit, IndexDocument, RankingField
from ground.model.search_terms import comparable_value, indexed_words, query_words, single_term
from ground.model.sketch import TableSketch
from ground.model.words import base_name, header_words
from ground.storage.ports import GraphStore

MAX_DESCRIPTION_LENGTH = 200
MAX_LABEL_LENGTH = 40  # a longer value is prose, which no other item will share
MAX_VALUE_LENGTH = 40  # a longer value is prose, and ten of those say little about the rest
CERTIFIED_LEVELS = 4  # being certified counts as much as 16 times the use

Values = Mapping[str, Iterable[str]]  # by column


# The parts of an Analysis that hold a column's frequent values, which decode far faster than all.
@dataclass(frozen=True, slots=True)
class _Column:
    name: str
    data_type: str
    frequent: tuple[FrequentValue, ...] = ()


@dataclass(frozen=True, slots=True)
class _Profile:
    columns: tuple[_Column, ...]


@dataclass(frozen=True, slots=True)
class _Findings:
    categories: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Analysis:
    profile: _Profile
    findings: _Findings = field(default_factory=_Findings)


def documents_of(store: GraphStore, items: dict[str, Item]) -> dict[str, IndexDocument]:
    """The documents of those items that have not been removed."""
    versions = {id: version for id, version in store.latest(items).items() if not version.removed}
    datasets = {id: version for id, version in versions.items() if items[id].type == "dataset"}
    sketches, uses = SKETCHES.many(store, datasets), USAGE_TOTALS.many(store, datasets)
    values = _frequent_values(store, datasets)
    return {
        id: _document(items[id], version, sketches.get(id), uses.get(id, 0), values.get(id, {}))
        for id, version in versions.items()
    }


def _frequent_values(store: GraphStore, datasets: dict[str, Version]) -> dict[str, Values]:
    """The text values that each dataset's profile shows. A masked column has none."""
    ids = {content_version(version): id for id, version in datasets.items()}
    labels = LABELS.many(store, datasets)
    found: dict[str, Values] = {}
    for content, analysis in ANALYSES.read_as(_Analysis).many(store, ids).items():
        masked, categories = (
            masked_columns(labels.get(ids[content], {})),
            analysis.findings.categories,
        )
        found[ids[content]] = {
            column.name: categories.get(column.name) or [each.value for each in column.frequent]
            for column in analysis.profile.columns
            if column.data_type == "string" and column.name not in masked
        }
    return found


def _document(
    item: Item, version: Version, sketch: TableSketch | None, uses: int, values: Values
) -> IndexDocument:
    hit = _hit(item, version)
    tags = [
        (key, element if element is None else comparable_value(element))
        for key, value in version.tags.written().items()
        for element in ((value or [None]) if isinstance(value, list) else [value])
    ]
    prose = [
        description_of(version) or "",
        *version.tags.get(tag.COLUMN_COMMENTS, ()),
        *(part for pair in tags for part in pair if isinstance(part, str)),
        *(str(value) for key, value in version.tags.items() if key.startswith(tag.ON_COLUMNS)),
    ]
    name, last, own = hit.name, hit.name.rpartition("/")[2], base_name(hit.name)
    titles = _joined([name, stem(name), last, stem(last), own, own.rpartition(".")[2]])
    singular = header_words(own)  # so that "store" finds stores.csv by its name
    features = _features(hit, version, uses, values)
    consumer = [(tag.CONSUMER, kind)] if (kind := version.tags.get(tag.CONSUMER)) else []
    return IndexDocument(
        hit,
        version.id,
        terms={
            "title": titles,
            "column": _joined(hit.columns),
            "name_words": _words([name, *singular]) + titles,
            "column_words": _words(hit.columns) + _joined(hit.columns),
            "words": _words(prose) + _joined(dict(tags)),
        },
        tags=(*tags, (SOURCE, source_of(hit)), *consumer),
        postings=sketch.postings(name) if sketch else (),
        popularity=_popularity_rank(version, uses),
        ranking_terms=_ranking_terms(hit, prose, features),
        features=features,
    )


def _hit(item: Item, version: Version) -> Hit:
    description, owner = description_of(version), version.tags.get(tag.OWNER)
    labels = (
        key if value is True else f"{key}={value}"
        for key, value in version.tags.written().items()
        if key not in (tag.DESCRIPTION, tag.OWNER, tag.INPUTS, tag.OUTPUTS)
        and (
            value is True
            or (type(value) in (str, int, float) and 0 < len(str(value)) <= MAX_LABEL_LENGTH)
        )
    )
    return Hit(
        item.id,
        version.tags.get(tag.NAME, item.key),
        item.type or item.kind,
        description and description[:MAX_DESCRIPTION_LENGTH],
        tuple(version.tags.get(tag.COLUMNS, ())),
        str(owner) if owner else None,
        tuple(labels),
    )


def _popularity_rank(version: Version, uses: int) -> int:
    """Among equal matches, the certified and the most used come first, and the deprecated last."""
    status = version.tags.get(tag.STATUS)
    if status == "deprecated":
        return 0
    return 1 + popularity(uses) + (CERTIFIED_LEVELS if status == "certified" else 0)


def _features(hit: Hit, version: Version, uses: int, values: Values) -> Features:
    size = len(query_words(base_name(hit.name)))
    if hit.kind != "dataset":
        return Features(size)
    terms = ((column, " ".join(_value_terms(shown))) for column, shown in values.items())
    return Features(
        size,
        popularity(uses),
        offered_keys(hit.name, hit.columns),
        referred_keys(hit.name, hit.columns, version.tags.get(tag.FOREIGN_KEYS, ())),
        tuple(pair for pair in terms if pair[1]),
    )


def _value_terms(values: Iterable[str]) -> set[str]:
    """A quarantined or purged column has only masked values, and any other may have a few."""
    shown = (v for v in values if len(v) <= MAX_VALUE_LENGTH and not MaskedValue.parse(v))
    return set().union(*map(value_terms, shown))


def _ranking_terms(
    hit: Hit, prose: list[str], features: Features
) -> dict[RankingField, frozenset[str]]:
    folder = folder_of(hit)
    keys = [("id", hit.id), ("folder", folder), *(("offers", key) for key in features.offers)]
    return {
        "name": name_terms(base_name(hit.name)),
        "folder": frozenset().union(*map(name_terms, folder.split("/"))),
        "columns": frozenset().union(*map(name_terms, hit.columns)),
        "prose": frozenset(prose_terms(" ".join(prose))),
        "values": frozenset(term for _, terms in features.values for term in terms.split()),
        "keys": frozenset(hashed_term(*key) for key in keys),
    }


def _words(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(word for text in texts for word in indexed_words(text)))


def _joined(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, dict.fromkeys(map(single_term, names))))
