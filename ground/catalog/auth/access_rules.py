"""Access rules, and the one place where they are enforced."""

from dataclasses import replace

from ground.catalog.core.audit_trail import add_audit_entry
from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.principals import is_among
from ground.catalog.core.records.auth import ACCESS_RULES
from ground.catalog.core.transaction import Transaction
from ground.model.access import AccessRule, Scope
from ground.model.errors import Invalid, NotFound
from ground.model.names import checked_name
from ground.model.page import Page
from ground.storage.ports import GraphStore

ALL = "all"


def restricted(ctx: Context) -> Context:
    """The context filtered for its caller. It is the same one if no rule denies them anything."""
    if ctx.caller.role == "admin":
        return ctx
    rules = (ACCESS_RULES.get(ctx.store, ALL) or {}).values()
    if not (denying := [rule for rule in rules if _denies(ctx.store, rule, ctx.caller.name)]):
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
) -> AccessRule:
    """Say who may see a source, a dataset, or all that has a tag. It replaces any rule for that.

    `allow` and `deny` name users, and groups as "group:NAME". Given `allow`, nobody else may.
    """
    if allow is None and not deny:
        raise Invalid("Give allow, or deny. An empty allow leaves it to the admins.")
    for name in (*(allow or ()), *(deny or ())):
        checked_name(name, "A name in allow or deny")
    id, name = _target(ctx.store, scope, target)
    rule = AccessRule(scope, id, name, None if allow is None else tuple(allow), tuple(deny or ()))

    def plan(tx: Transaction) -> None:
        tx.put(ACCESS_RULES, ALL, (tx.get(ACCESS_RULES, ALL) or {}) | {f"{scope} {id}": rule})
        add_audit_entry(tx, "restrict", f"{scope} {name}", rule.summary)

    ctx.write(plan)
    return rule


@operation("DELETE /access-rules", "admin")
def unrestrict(ctx: Context, scope: Scope, target: str) -> Page[AccessRule]:
    """Remove the rule for a source, a dataset or a tag. Returns the rules that are left."""
    id, name = _target(ctx.store, scope, target)

    def plan(tx: Transaction) -> None:
        rules = tx.get(ACCESS_RULES, ALL) or {}
        if rules.pop(f"{scope} {id}", None) is None:
            raise NotFound(f'There is no rule for the {scope} "{name}".')
        tx.put(ACCESS_RULES, ALL, rules)
        add_audit_entry(tx, "unrestrict", f"{scope} {name}")

    ctx.write(plan)
    return access_rules(ctx)


@operation("GET /access-rules", "admin")
def access_rules(ctx: Context) -> Page[AccessRule]:
    """List the access rules. Whatever none of them covers, everyone with a token may see."""
    rules = (ACCESS_RULES.get(ctx.store, ALL) or {}).values()
    return Page(sorted(rules, key=lambda rule: (rule.scope, rule.name)))


def _target(store: GraphStore, scope: Scope, target: str) -> tuple[str, str]:
    """A rule's key and display name. A dataset's key is its id, so the rule survives a rename."""
    if scope == "dataset":
        named = resolve(store, target)
        return named.id, named.name
    name = checked_name(target.rstrip("/"), "target")
    return name, name


def _denies(store: GraphStore, rule: AccessRule, user: str) -> bool:
    if is_among(store, user, rule.deny):
        return True
    return rule.allow is not None and not is_among(store, user, rule.allow)
