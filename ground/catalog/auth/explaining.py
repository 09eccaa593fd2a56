"""What each access rule covers now, and why a user can or cannot see something."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from more_itertools import chunked

from ground.catalog.core.context import Context
from ground.catalog.core.names import names_of, resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.principals import all_users, principals_of
from ground.catalog.core.records.auth import TOKENS
from ground.catalog.privacy.coverage import Coverage, all_datasets, all_rules
from ground.model.access import GROUP, AccessExplanation, AccessRule, RuleStatus, RuleVerdict
from ground.storage.ports import GraphStore

NAMES_SHOWN = 20
IDS_PER_QUERY = 1000


@operation("GET /access-rules/explain", "admin")
def explain_access(ctx: Context, user: str, name: str) -> AccessExplanation:
    """Say whether a user can see a dataset, a script or a job, and by which rules."""
    from ground.catalog.auth.visibility import used_by

    store, named = ctx.store, resolve(ctx.store, name)
    ids = [named.id, *sorted(used_by(store, store.items([named.id])[named.id]))]
    covering: dict[AccessRule, str] = {}
    for rules in Coverage(store, all_rules(store)).rules_of(ids).values():
        covering = rules | covering
    principals, names = principals_of(store, user), names_of(store, set(covering.values()))
    verdicts = tuple(
        RuleVerdict(
            replace(rule, name=names[id]) if rule.scope == "dataset" else rule,
            not rule.denies(principals),
            rule.reason(principals),
            None if id == named.id else names[id],
        )
        for rule, id in covering.items()
    )
    roles = {t.role for _, t in TOKENS.scan(store) if t.name.casefold() == user.casefold()}
    is_admin = roles == {"admin"}
    visible = is_admin or all(verdict.allows for verdict in verdicts)
    return AccessExplanation(user, named.name, visible, is_admin, verdicts)


def covered_by(store: GraphStore, rules: Sequence[AccessRule]) -> dict[AccessRule, list[str]]:
    """The ids of the datasets that each rule covers, in order of name."""
    covered: dict[AccessRule, list[str]] = {rule: [] for rule in rules}
    for ids in chunked(all_datasets(store) if rules else (), IDS_PER_QUERY):
        for id, found in Coverage(store, rules).rules_of(ids).items():
            for rule in found:
                covered[rule].append(id)
    return covered


def statuses(ctx: Context, rules: Sequence[AccessRule]) -> list[RuleStatus]:
    """The rules with what they cover, and a warning for each name in them that matches nothing."""
    store, known = ctx.store, set(_known_principals(ctx.store))
    found = []
    for rule, ids in covered_by(store, rules).items():
        names = names_of(store, ids[:NAMES_SHOWN])
        name = names_of(store, [rule.target]).get(rule.target) if rule.scope == "dataset" else None
        warnings = [] if ids or name else [f"Not in force: this {rule.scope} matches nothing yet."]
        warnings += (
            f'"{principal}" matches no user, token or group yet.'
            for principal in (*(rule.allow or ()), *rule.deny)
            if principal.casefold() not in known
        )
        given = rule.scope, rule.target, name or rule.name, rule.allow, rule.deny
        found.append(RuleStatus(*given, len(ids), tuple(sorted(names.values())), tuple(warnings)))
    return found


def _known_principals(store: GraphStore) -> Iterator[str]:
    for user in all_users(store):
        yield user.name.casefold()
        yield from (GROUP + group.casefold() for group in user.groups)
    yield from (token.name.casefold() for _, token in TOKENS.scan(store))
