"""Policies, which forbid using the columns that have a label for some purpose."""

from collections.abc import Collection

from ground.catalog.core.audit_trail import add_audit_entry
from ground.catalog.core.context import Context
from ground.catalog.core.names import names_of
from ground.catalog.core.operation import operation
from ground.catalog.core.records.privacy import LABELS, POLICIES
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.masking_gate import masked_columns
from ground.model.errors import NotFound
from ground.model.labels import Policy
from ground.model.names import checked_name
from ground.model.page import Page
from ground.storage.ports import GraphStore

PURPOSE = "purpose"  # the tag that says what a dataset or a script is for


@operation("POST /policies", "admin", status=201)
def add_policy(ctx: Context, label: str, purpose: str, reason: str) -> Policy:
    """Forbid a purpose for the columns that have a label. Using them so gives a warning."""
    policy = Policy(checked_name(label, "label"), checked_name(purpose, "purpose"), reason)

    def plan(tx: Transaction) -> None:
        tx.put(POLICIES, _key(purpose, label), policy)
        add_audit_entry(tx, "add policy", label, f"not for {purpose}")

    ctx.write(plan)
    return policy


@operation("DELETE /policies", "admin")
def remove_policy(ctx: Context, label: str, purpose: str) -> Page[Policy]:
    """Allow a purpose again. Returns the policies that are left."""

    def plan(tx: Transaction) -> None:
        if tx.get(POLICIES, _key(purpose, label)) is None:
            raise NotFound(f'No policy forbids "{purpose}" for the label "{label}".')
        tx.delete(POLICIES, _key(purpose, label))
        add_audit_entry(tx, "remove policy", label, f"not for {purpose}")

    ctx.write(plan)
    return policies(ctx)


@operation("GET /policies")
def policies(ctx: Context) -> Page[Policy]:
    """List the purposes that are forbidden, and for which labels."""
    return Page(policy for _, policy in POLICIES.scan(ctx.store))


def warnings(store: GraphStore, ids: Collection[str], purpose: object) -> tuple[str, ...]:
    """A warning for each policy that using these datasets for the purpose(s) would break."""
    if not purpose:
        return ()
    purposes = purpose if isinstance(purpose, list) else [purpose]
    forbidden = [p for one in purposes for _, p in POLICIES.scan(store, _key(str(one), ""))]
    labelled = LABELS.many(store, ids)
    names = names_of(store, labelled)
    return tuple(
        sorted(
            f"{names[id]}.{column} is {label}, and not for {policy.purpose}: {policy.reason}"
            for id, labels in labelled.items()
            for column, label in masked_columns(labels).items()
            for policy in forbidden
            if policy.label.casefold() == label.casefold()
        )
    )


def _key(purpose: str, label: str) -> str:
    return f"{purpose}\n{label}".casefold()
