"""The domains that a user declares in the settings."""

from collections.abc import Collection
from dataclasses import dataclass, field

from ground.model.errors import Invalid
from ground.model.settings import Settings
from ground.structure.domains import Domain, ListDomain, PatternDomain


@dataclass(frozen=True, slots=True)
class DomainSettings:
    """`[analysis.domains.NAME]`: an RE2 `pattern` for a whole value, or a list of `values`."""

    pattern: str | None = None
    values: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class AnalysisSettings:
    domains: dict[str, DomainSettings] = field(default_factory=dict)


def declared_domains(settings: Settings) -> list[Domain]:
    """The domains under `[analysis.domains]`. Raises Invalid, naming one that is wrong."""
    declared = settings.section("analysis", AnalysisSettings).domains
    return [_domain(name, given) for name, given in declared.items()]


def _domain(name: str, given: DomainSettings) -> Domain:
    if given.pattern is not None and given.values is None:
        return PatternDomain(name, pattern=given.pattern)
    if given.values and given.pattern is None:
        values: Collection[str] = frozenset(given.values)
        return ListDomain(name, load=lambda: values)
    raise Invalid(f"In the settings, [analysis.domains.{name}] needs either a pattern or values.")
