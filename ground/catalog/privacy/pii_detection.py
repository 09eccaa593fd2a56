"""Detecting columns with personal data or secrets, by name, by domain and by value."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from ground.catalog.privacy.personal_values import (
    are_full_names,
    are_names,
    are_street_addresses,
    could_be_names,
    share,
)
from ground.catalog.privacy.sensitive_names import Announced, announced_by, describes_people
from ground.model.credentials import holds_personal, holds_secret
from ground.model.labels import PERSONAL, SECRET, MaskedValue
from ground.model.observation import Analysis, Content
from ground.model.profile import ColumnProfile
from ground.model.search_terms import words
from ground.model.sketch import TableSketch

_SECRETS = (Announced.PASSWORD, Announced.TOKEN, Announced.PIN)
# A name of one of these kinds says too little without values that bear it out.
_AMBIGUOUS = (
    *(Announced.TOKEN, Announced.PIN, Announced.MAYBE_PHONE),
    *(Announced.ACCOUNT, Announced.MAYBE_PERSON, Announced.MAYBE_BIRTH_DATE),
)
_FLAGS = frozenset(("0", "1", "y", "n", "t", "f", "yes", "no", "true", "false", "pass", "fail"))
_OWN_NAME = (("name",), ("first",), ("middle",), ("last",), ("maiden",), ("display", "name"))
_IP_DOMAINS = ("IPAddress", "IPv6Address")
_VERSION_WORDS = frozenset(words("version ver v release build firmware revision rev sdk os"))
_SOCIAL_SECURITY = re.compile(r"\d{3}-\d{2}-\d{4}")
_PHONE = re.compile(r"\D{0,3}(\d[ ().-]{0,3}){7,15}(\D{1,6}\d{1,5})?")
_ACCOUNT = re.compile(r"[A-Z]{2}\d\d[A-Z\d ]{11,38}|[A-Z]{0,2}\d[\d -]{7,}")
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{6,}|\S{20,}")
_KEY_COLUMN = re.compile(r"(.*?)(key|name|setting|param(eter)?|property|option|variable)", re.I)
_SECRET_SETTINGS = ("password", "passwd", "secret", "token", "api_key", "db_password")
_DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}|\w{3,9} \d\d?, \d{4}")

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
    content: Content, shown: ValuesByColumn, sensitive: Collection[str]
) -> dict[str, str]:
    """The label of each column that needs one. `sensitive` columns show a sensitive value."""
    analysis, samples = (
        content.analysis,
        dict(zip(content.columns, content.value_samples, strict=False)),
    )
    assert analysis
    labels = dict.fromkeys(_secret_settings(shown, content.sketch), SECRET)
    for column in analysis.profile.columns:
        name, structure = column.name, analysis.findings.structures.get(column.name)
        usual = _usual_values(column, samples.get(name, ()))
        label = (
            _label_by_name_and_values(column, usual)
            or (PERSONAL if structure and _is_personal_domain(name, structure.domain) else None)
            or (_label_by_values(usual) if name in sensitive else None)
            or (PERSONAL if _names_or_locates_people(column, usual, content.columns) else None)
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
    if kind is None or kind in (
        Announced.ACCOUNT,
        Announced.MAYBE_PERSON,
        Announced.MAYBE_BIRTH_DATE,
    ):
        return None
    return SECRET if kind in _SECRETS else PERSONAL


def _usual_values(column: ColumnProfile, sample: Collection[str]) -> set[str]:
    """Flagged values are left out, since a few of those say nothing about a column."""
    values = sample or [one.value for one in column.frequent]
    if not sample and column.min is not None:
        values = [*values, str(column.min), str(column.max)]
    return {text for value in values if (text := value.strip()) and not MaskedValue.parse(text)}


def _label_by_name_and_values(column: ColumnProfile, values: set[str]) -> str | None:
    if (kind := announced_by(column.name)) is None:
        return None
    if values:
        is_borne_out = not {v.lower() for v in values} <= _FLAGS and _fits(kind, column, values)
    else:
        is_borne_out = kind not in _AMBIGUOUS
    return (SECRET if kind in _SECRETS else PERSONAL) if is_borne_out else None


def _fits(kind: Announced, column: ColumnProfile, values: set[str]) -> bool:
    """Whether a column's type and values could be what its name announces."""

    def mostly(test: Callable[[str], object]) -> bool:
        return share(values, test) > 1 / 2

    is_text, parts = column.data_type == "string", words(column.name)
    is_time = column.data_type in ("date", "timestamp", "time")
    is_amount = not is_text and mostly(re.compile(r"-?\d*\.\d*[1-9]0*").fullmatch)
    match kind:
        case Announced.BIRTH_DATE:  # unless it is only the day of the month
            return not mostly(re.compile(r"\d\d?(\.0)?").fullmatch)
        case Announced.MAYBE_BIRTH_DATE:
            return is_time or mostly(_DATE.match)
        case Announced.PASSWORD | Announced.ID_NUMBER:
            return not (is_time or is_amount)
        case Announced.PHONE:
            is_own_name = len(parts) == 1 or parts[-1] in ("number", "num", "no")
            is_number = is_own_name or mostly(_PHONE.fullmatch)
            return is_text or (is_number and not (is_time or is_amount))
        case Announced.MAYBE_PHONE:
            return not (is_time or is_amount) and mostly(_PHONE.fullmatch)
        case Announced.USER_NAME:
            return is_text and not mostly(_DATE.match)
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
            return is_text and are_names(values)
        case _:
            return is_text


def _names_or_locates_people(column: ColumnProfile, values: set[str], table: Sequence[str]) -> bool:
    if column.data_type != "string":
        return False
    if words(column.name) in _OWN_NAME and could_be_names(values) and describes_people(table):
        return True
    return are_full_names(values) or are_street_addresses(values)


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


def _label_by_values(values: set[str]) -> str | None:
    """Most values must be sensitive: a lone email address does not mask its whole column."""
    found = [value for value in values if is_sensitive(value)]
    if 2 * len(found) <= len(values):
        return None
    return SECRET if any(map(holds_secret, found)) else PERSONAL
