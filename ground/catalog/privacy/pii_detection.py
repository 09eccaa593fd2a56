"""Detecting columns with personal data or secrets, by name, by domain and by value."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache

from ground.catalog.privacy.sensitive_names import Announced, announced_by
from ground.model.credentials import holds_personal, holds_secret
from ground.model.labels import PERSONAL, SECRET, MaskedValue
from ground.model.observation import Analysis
from ground.model.profile import ColumnProfile
from ground.model.search_terms import words
from ground.model.sketch import TableSketch

_SECRETS = (Announced.PASSWORD, Announced.TOKEN, Announced.PIN)
# A name of one of these kinds says too little without values that bear it out.
_AMBIGUOUS = (
    *(Announced.TOKEN, Announced.PIN, Announced.MAYBE_PHONE),
    *(Announced.ACCOUNT, Announced.MAYBE_PERSON),
)
_FLAGS = frozenset(("0", "1", "y", "n", "t", "f", "yes", "no", "true", "false", "pass", "fail"))
_IP_DOMAINS = ("IPAddress", "IPv6Address")
_VERSION_WORDS = frozenset(words("version ver v release build firmware revision rev sdk os"))
_SOCIAL_SECURITY = re.compile(r"\d{3}-\d{2}-\d{4}")
_PHONE = re.compile(r"\D{0,3}(\d[ ().-]{0,3}){7,15}(\D{1,6}\d{1,5})?")
_ACCOUNT = re.compile(r"[A-Z]{2}\d\d[A-Z\d ]{11,38}|\d[\d -]{7,}")
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{6,}|\S{20,}")
_KEY_COLUMN = re.compile(r"(.*?)(key|name|setting|param(eter)?|property|option|variable)", re.I)
_SECRET_SETTINGS = ("password", "passwd", "secret", "token", "api_key", "db_password")
MIN_PEOPLE = 5  # fewer names than this prove little about a column

ValuesByColumn = dict[str, list[str]]


def shown_values(analysis: Analysis) -> ValuesByColumn:
    """Every data value that appears in an analysis, by column."""
    shown: ValuesByColumn = defaultdict(list)
    summary = analysis.findings
    for column in analysis.profile.columns:
        values = shown[column.name] = [frequent.value for frequent in column.frequent]
        if column.min is not None:
            values += str(column.min), str(column.max)
        if structure := summary.structures.get(column.name):
            values += [form.example or "" for form in structure.forms]
        values += summary.categories.get(column.name, ())
    for found in summary.examples:
        shown[found.column or ""] += filter(None, (found.value, found.suggestion, found.key))
    return shown


def is_sensitive(value: str) -> bool:
    """Whether a value must be masked, whatever its column."""
    return holds_personal(value) or holds_secret(value) or bool(_SOCIAL_SECURITY.search(value))


def detect_labels(
    analysis: Analysis,
    shown: ValuesByColumn,
    sensitive: Collection[str],
    sketch: TableSketch | None,
) -> dict[str, str]:
    """The label of each column that needs one. `sensitive` columns show a sensitive value."""
    labels = dict.fromkeys(_secret_settings(shown, sketch), SECRET)
    for column in analysis.profile.columns:
        name, structure = column.name, analysis.findings.structures.get(column.name)
        label = (
            _label_by_name_and_values(column, shown[name])
            or (PERSONAL if structure and _is_personal_domain(name, structure.domain) else None)
            or (_label_by_values(shown[name]) if name in sensitive else None)
        )
        if label and column.data_type != "boolean":
            labels[name] = label
    return labels


def label_by_name(column: str) -> str | None:
    """The label that a column's name calls for, where its values are not known.

    >>> [label_by_name(name) for name in ("workEmail2", "password_hash", "email_opened")]
    ['personal', 'secret', None]
    """
    kind = announced_by(column)
    if kind is None or kind in (Announced.ACCOUNT, Announced.MAYBE_PERSON):
        return None
    return SECRET if kind in _SECRETS else PERSONAL


def _label_by_name_and_values(column: ColumnProfile, shown: list[str]) -> str | None:
    if (kind := announced_by(column.name)) is None:
        return None
    values = {value for value in shown if value and not MaskedValue.parse(value)}
    if values:
        is_borne_out = not {v.lower() for v in values} <= _FLAGS and _fits(kind, column, values)
    else:
        is_borne_out = kind not in _AMBIGUOUS
    return (SECRET if kind in _SECRETS else PERSONAL) if is_borne_out else None


def _fits(kind: Announced, column: ColumnProfile, values: set[str]) -> bool:
    """Whether a column's type and values could be what its name announces."""

    def mostly(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(value)) for value in values) > len(values)

    is_text, parts = column.data_type == "string", words(column.name)
    is_time = column.data_type in ("date", "timestamp", "time")
    is_amount = not is_text and mostly(re.compile(r"-?\d*\.\d*[1-9]0*").fullmatch)
    match kind:
        case Announced.BIRTH_DATE:
            return True
        case Announced.PASSWORD | Announced.ID_NUMBER:
            return not (is_time or is_amount)
        case Announced.PHONE:
            is_own_name = len(parts) == 1 or parts[-1] in ("number", "num", "no")
            is_number = is_own_name or mostly(_PHONE.fullmatch)
            return is_text or (is_number and not (is_time or is_amount))
        case Announced.MAYBE_PHONE:
            return not (is_time or is_amount) and mostly(_PHONE.fullmatch)
        case Announced.TOKEN if parts[-1] == "pass":
            return is_text and (
                mostly(_TOKEN.fullmatch) or 2 * column.distinct_count > column.total
            )
        case Announced.TOKEN:
            return not (is_time or is_amount) and mostly(_TOKEN.fullmatch)
        case Announced.PIN:
            return mostly(re.compile(r"\d{3,8}").fullmatch)
        case Announced.ACCOUNT:
            return not (is_time or is_amount) and mostly(_ACCOUNT.fullmatch)
        case Announced.MAYBE_PERSON:
            return is_text and len(values) >= MIN_PEOPLE and mostly(_is_full_name)
        case _:
            return is_text


def _is_full_name(value: str) -> bool:
    """Whether a value has a common given name and a common surname, in either order."""
    parts = words(value)
    if not 2 <= len(parts) <= 4 or not all(map(str.isalpha, parts)):
        return False
    given, surnames = _common_names()
    first, last = (parts[-1], parts[0]) if "," in value else (parts[0], parts[-1])
    return first in given and last in surnames


@cache
def _common_names() -> tuple[frozenset[str], frozenset[str]]:
    """zxcvbn lists each word once, so a name such as "Lee" may be on another of its lists."""
    from zxcvbn.frequency_lists import FREQUENCY_LISTS as LISTS

    given = frozenset(LISTS["female_names"] + LISTS["male_names"])
    return given, given.union(LISTS["surnames"])


def _is_personal_domain(column: str, domain: str | None) -> bool:
    """A version such as 10.2.3.44 is written as an IP address is."""
    if domain in _IP_DOMAINS:
        return _VERSION_WORDS.isdisjoint(words(column))
    return domain == "Phone"


def _secret_settings(shown: ValuesByColumn, sketch: TableSketch | None) -> Iterator[str]:
    """The columns named `value` whose neighbour, such as `key`, names a secret in some row."""
    for column in [name for name in shown if name.lower().endswith("value")]:
        prefix = column[: -len("value")].lower()
        keys = [n for n in shown if (m := _KEY_COLUMN.fullmatch(n)) and m[1].lower() == prefix]
        if any(announced_by(text) in _SECRETS for key in keys for text in shown[key]) or (
            keys and sketch and _holds_any(sketch, keys, _SECRET_SETTINGS)
        ):
            yield column


def _holds_any(sketch: TableSketch, columns: Collection[str], values: tuple[str, ...]) -> bool:
    import pyarrow as pa

    from ground.related.value_hashes import hash_values

    wanted = set(hash_values(pa.array(values)).hashes.tolist())
    held = (
        memoryview(column.hashes).cast("Q") for column in sketch.columns if column.name in columns
    )
    return not all(map(wanted.isdisjoint, held))


def _label_by_values(values: list[str]) -> str | None:
    """Most values must be sensitive: a lone email address does not mask its whole column."""
    distinct = set(values)
    found = [value for value in distinct if is_sensitive(value)]
    if 2 * len(found) <= len(distinct):
        return None
    return SECRET if any(map(holds_secret, found)) else PERSONAL
