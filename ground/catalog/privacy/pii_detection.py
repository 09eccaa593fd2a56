"""Detecting columns with personal data or secrets, by name, by domain and by value."""

import re
from collections import defaultdict
from functools import lru_cache

from ground.model.credentials import holds_personal, holds_secret
from ground.model.labels import PERSONAL, SECRET
from ground.model.observation import Analysis
from ground.model.search_terms import words

# Each is matched against the end of a name, so `work_email` matches and `email_opened` does not.
_NAMES = {
    SECRET: """pass ?(word|wd|phrase|code)s?|pwd?|(user|db|admin) pass|secrets?|credentials?|cv[vc]
        |(api|access|secret|private|license|encryption) ?key|security (code|answer)
        |(api|access|auth|refresh|session|reset|bearer) ?token""",
    PERSONAL: """e ?mails?|mail addr(ess)?|(tele|cell|mobile)?phone|msisdn|fax|mobile (no|number)
        |ssn|social security|national (id|insurance)|passport|tax ?id|drivers? licen[cs]e
        |(credit|debit|payment) ?card|(card|cc) ?(no|num|number)|iban|bank account
        |(first|last|given|family|middle|maiden|sur|fore) ?name|dob|date of birth|birth ?(date|day)
        |(home|billing|shipping|mailing|ip) ?addr(ess)?""",
}
_SUFFIXES = r"( ?(address|addr|number|num|no|hash|salt|value|raw|plain|text|home|work|\d+))*"
_BY_NAME = {
    label: re.compile(r"(^| )(" + re.sub(r"\n +", "", names) + f"){_SUFFIXES}$")
    for label, names in _NAMES.items()
}
_FLAG_OR_COUNT = re.compile(r"(is|has|n|num|count|total) ")  # `has_email` holds no address
_DOMAINS = frozenset(("Email", "Phone", "IPAddress", "IPv6Address"))
_SOCIAL_SECURITY = re.compile(r"\d{3}-\d{2}-\d{4}")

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


def detect_labels(analysis: Analysis, sensitive: ValuesByColumn) -> dict[str, str]:
    """The label of each column that needs one.

    `sensitive` has the shown values of the columns in which at least one is sensitive.
    """
    labels = {}
    for column in analysis.profile.columns:
        structure = analysis.findings.structures.get(column.name)
        label = (
            label_by_name(column.name)
            or (PERSONAL if structure and structure.domain in _DOMAINS else None)
            or _label_by_values(sensitive.get(column.name, []))
        )
        if label and column.data_type != "boolean":
            labels[column.name] = label
    return labels


@lru_cache(maxsize=4096)
def label_by_name(column: str) -> str | None:
    """The label that a column's name calls for.

    >>> [label_by_name(name) for name in ("workEmail2", "password_hash", "email_opened")]
    ['personal', 'secret', None]
    """
    name = " ".join(words(column))
    if _FLAG_OR_COUNT.match(name):
        return None
    return next((label for label, names in _BY_NAME.items() if names.search(name)), None)


def _label_by_values(values: list[str]) -> str | None:
    """Most values must be sensitive: a lone email address does not mask its whole column."""
    distinct = set(values)
    found = [value for value in distinct if is_sensitive(value)]
    if 2 * len(found) <= len(distinct):
        return None
    return SECRET if any(map(holds_secret, found)) else PERSONAL
