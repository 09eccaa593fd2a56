"""Governance, as methods of the catalog."""

import os
from itertools import chain, islice

from ground.catalog.admin import purge as purging
from ground.catalog.alerts import delivery
from ground.catalog.alerts import subscriptions as subscribing
from ground.catalog.auth import access_rules as access
from ground.catalog.auth import users as people
from ground.catalog.core import audit_trail as audit
from ground.catalog.core.operation import Operations
from ground.catalog.privacy import policies as _policies
from ground.catalog.stewardship import descriptions, glossary
from ground.catalog.stewardship import usage as _usage
from ground.catalog.stewardship.bulk_import import read_edits, read_uses
from ground.model.usage import Counted


class Governance(Operations):
    label = purging.label
    purge = purging.purge
    add_policy = _policies.add_policy
    remove_policy = _policies.remove_policy
    policies = _policies.policies
    audit_trail = audit.audit_trail

    set_user = people.set_user
    remove_user = people.remove_user
    users = people.users
    groups = people.groups
    restrict = access.restrict
    unrestrict = access.unrestrict
    access_rules = access.access_rules

    define = glossary.define
    undefine = glossary.undefine
    terms = glossary.terms
    term = glossary.term
    edit = descriptions.edit

    subscribe = subscribing.subscribe
    unsubscribe = subscribing.unsubscribe
    subscriptions = subscribing.subscriptions
    alerts = subscribing.alerts
    send_alerts = delivery.send_alerts
    record_usage = _usage.record_usage
    usage = _usage.usage

    def edit_from(self, file: str | os.PathLike[str]) -> list[str]:
        """Make the edits in a CSV or YAML file. Returns the names of what changed."""
        return self.edit(read_edits(file))

    def load_usage(self, file: str | os.PathLike[str], dialect: str | None = None) -> Counted:
        """Count the uses in a query log, a batch at a time."""
        uses, batches = chain.from_iterable(read_uses(file)), []
        while some := list(islice(uses, _usage.MAX_USES)):
            batches.append(self.record_usage(some, dialect))
        return Counted(sum(one.counted for one in batches), sum(one.unmatched for one in batches))
