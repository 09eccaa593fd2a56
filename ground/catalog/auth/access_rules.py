"""Access rules, and the one place where they are enforced."""

from dataclasses import replace

from ground.catalog.auth.explaining import covered_by, statuses
from ground.catalog.core.audit_trail import add_audit_entry
from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.principals import principals_of
from ground.catalog.core.records.auth import ACCESS_RULES, ALL_RULES
from ground.catalog.core.records.ingest import ALL_SOURCES, SOURCES
from ground.catalog.core.records.privacy import ORIGINS, Origins
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.coverage import all_rules
from ground.catalog.privacy.existing_copies import protect_existing_copies
from ground.model.access import AccessRule, RuleStatus, Scope
from ground.model.errors import Conflict, Invalid, NotFound
from ground.model.names import checked_name, within
from ground.model.page import Page
from ground.model.sources import source_uri
from ground.storage.ports import GraphStore


def restricted(ctx: Context) -> Context:
    """The context filtered for its caller. It is the same one if no rule denies them anything."""
    if ctx.caller.role == "admin":
        return ctx
    rules = all_rules(ctx.store)
    principals = principals_of(ctx.store, ctx.caller.name) if rules else set()
    if not (denying := [rule for rule in rules if rule.denies(principals)]):
        return ctx
    # These load every record type, which few commands need.
    from ground.catalog.auth.filtered_store import FilteredIndex, FilteredStore
    from ground.catalog.auth.visibility import Visibility

    visibility, values = Visibility(ctx.store, denying), ctx.settings.values
    sources = {n: s for n, s in values.get("sources", {}).items() if not visibility.hides_source(n)}
    return replace(
        ctx,
        store=FilteredStore(ctx.store, visibility),
        index=FilteredIndex(ctx.index, ctx.store, visibility),
        settings=replace(ctx.settings, values={**values, "sources": sources}),
        open_broker=None,  # workers know nothing of the rules
        unfiltered=ctx,
    )


@operation("POST /access-rules", "admin", status=201)
def restrict(
    ctx: Context,
    scope: Scope,
    target: str,
    allow: list[str] | None = None,
    deny: list[str] | None = None,
    replace: bool = False,
) -> RuleStatus:
    """Say who may see a source, a dataset, or all that has a tag.

    `allow` and `deny` name users, and groups as "group:NAME". Given `allow`, nobody else may.
    Unless you `replace` an earlier rule, those whom it denies stay denied, and its `allow` stays if
    you give none. Raises Conflict if a new `allow` both drops and adds names.
    """
    if allow is None and not deny:
        raise Invalid("Give allow, or deny. An empty allow leaves it to the admins.")
    for name in (*(allow or ()), *(deny or ())):
        checked_name(name, "A name in allow or deny")
    id, name = _target(ctx.store, scope, target)
    given = AccessRule(scope, id, name, None if allow is None else tuple(allow), tuple(deny or ()))
    key = f"{scope} {id}"

    def plan(tx: Transaction) -> None:
        rules = tx.get(ACCESS_RULES, ALL_RULES) or {}
        rule = given if replace or key not in rules else _merged(rules[key], given)
        tx.put(ACCESS_RULES, ALL_RULES, rules | {key: rule})
        add_audit_entry(tx, "restrict", f"{scope} {name}", rule.summary)

    ctx.write(plan)
    protect_existing_copies(ctx, covered_by(ctx.store, [given])[given])
    rules = ACCESS_RULES.get(ctx.store, ALL_RULES) or {}
    return statuses(ctx, [rules.get(key, given)])[0]


@operation("DELETE /access-rules", "admin")
def unrestrict(ctx: Context, scope: Scope, target: str) -> Page[RuleStatus]:
    """Remove the rule for a source, a dataset or a tag. Returns the rules that are left.

    A dataset with no rule of its own is released from those that it inherited as a copy.
    """
    id, name = _target(ctx.store, scope, target)

    def plan(tx: Transaction) -> None:
        rules = tx.get(ACCESS_RULES, ALL_RULES) or {}
        origins = tx.get(ORIGINS, id) if scope == "dataset" else None
        if rules.pop(f"{scope} {id}", None):
            tx.put(ACCESS_RULES, ALL_RULES, rules)
        elif origins and (origins.rules_from or origins.names):
            released = (*origins.released, *origins.rules_from)
            tx.put(ORIGINS, id, Origins(origins.labels_from, released=released))
            tx.touch(id)
        else:
            raise NotFound(f'There is no rule for the {scope} "{name}".')
        add_audit_entry(tx, "unrestrict", f"{scope} {name}")

    ctx.write(plan)
    return access_rules(ctx)


@operation("GET /access-rules", "admin")
def access_rules(ctx: Context) -> Page[RuleStatus]:
    """List the access rules, with what each covers. All else is seen by everyone with a token."""
    return Page(sorted(statuses(ctx, all_rules(ctx.store)), key=lambda r: (r.scope, r.name)))


def _target(store: GraphStore, scope: Scope, target: str) -> tuple[str, str]:
    """A rule's key and display name. A dataset's key is its id, so the rule survives a rename."""
    if scope == "dataset":
        named = resolve(store, target)
        return named.id, named.name
    name = checked_name(target.rstrip("/"), "target")
    taken = [rule.target for rule in all_rules(store) if rule.scope == scope]
    if scope == "source" and name not in taken and ("://" in name or name.startswith("/")):
        uri, sources = source_uri(name), (SOURCES.get(store, ALL_SOURCES) or {}).values()
        name = next((s.name_of(uri) for s in sources if within(uri, s.uri)), uri)
    if name not in taken:
        name = next((other for other in taken if other.casefold() == name.casefold()), name)
    return name, name


def _merged(old: AccessRule, new: AccessRule) -> AccessRule:
    was, now = ({name.casefold() for name in rule.allow or ()} for rule in (old, new))
    if was - now and now - was:
        raise Conflict(
            f"{old.name} is already seen only by {', '.join(old.allow or ())}. Allow those too, to "
            "keep them, or replace the rule (--replace)."
        )
    allow = old.allow if new.allow is None else new.allow
    return replace(new, allow=allow, deny=tuple(dict.fromkeys((*old.deny, *new.deny))))
