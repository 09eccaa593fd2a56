"""Who is calling, and what they may do."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from ground.model.errors import Forbidden

Role = Literal["reader", "writer", "admin"]  # each includes the rights of those before it
ROLES: tuple[Role, ...] = get_args(Role)
Scope = Literal["source", "dataset", "tag"]

GROUP = "group:"  # the prefix of a group's name, where a user could be named too


@dataclass(frozen=True, slots=True)
class Caller:
    """The author of whatever a call writes."""

    name: str
    role: Role

    def require(self, role: Role) -> None:
        """Raises Forbidden unless the caller has `role`, or a greater one."""
        if ROLES.index(self.role) < ROLES.index(role):
            raise Forbidden(f'This needs the {role} role, and "{self.name}" is a {self.role}.')


@dataclass(frozen=True, slots=True)
class Token:
    """What is stored of a token, along with a hash of its secret."""

    name: str
    role: Role
    created: datetime
    expires: datetime


@dataclass(frozen=True, slots=True)
class NewToken:
    """A token with its secret, which is shown only once."""

    name: str
    role: Role
    token: str


@dataclass(frozen=True, slots=True)
class AuditEntry:
    """An entry of the audit trail. It never holds a secret, or what was purged."""

    id: str
    time: datetime
    author: str
    action: str
    subject: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class User:
    """A person or a program. `name` is that of their tokens, in any letter case.

    `directory_groups` are those of their `groups` that only their directory can change.
    """

    name: str
    full_name: str | None = None
    email: str | None = None
    groups: tuple[str, ...] = ()
    directory_groups: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class UserGroup:
    name: str
    members: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class AccessRule:
    """Who may see a source, a dataset or anything with a tag. A dataset's `target` is its id."""

    scope: Scope
    target: str
    name: str
    allow: tuple[str, ...] | None
    deny: tuple[str, ...]

    @property
    def summary(self) -> str:
        allowed = "everyone" if self.allow is None else ", ".join(self.allow) or "admins"
        return f"{allowed}, but not {', '.join(self.deny)}" if self.deny else allowed

    def denies(self, principals: Container[str]) -> bool:
        """Whether it bars a user, given their name and their groups in lower case."""
        if _first_among(self.deny, principals):
            return True
        return self.allow is not None and not _first_among(self.allow, principals)

    def reason(self, principals: Container[str]) -> str:
        """Why it bars such a user, or lets them in."""
        if denied := _first_among(self.deny, principals):
            return f"denies {denied}"
        if self.allow is None:
            return f"denies only {', '.join(self.deny)}"
        if allowed := _first_among(self.allow, principals):
            return f"allows {allowed}"
        return f"allows only {', '.join(self.allow) or 'admins'}"


def _first_among(names: tuple[str, ...], principals: Container[str]) -> str | None:
    return next((name for name in names if name.casefold() in principals), None)


@dataclass(frozen=True, slots=True)
class RuleStatus(AccessRule):
    """A rule that has `covered` datasets now. `covers` names the first of them."""

    covered: int
    covers: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class RuleVerdict:
    """What one rule says of a user. It applies `through` another dataset, if one is named."""

    rule: AccessRule
    allows: bool
    reason: str
    through: str | None


@dataclass(frozen=True, slots=True)
class AccessExplanation:
    """Whether a user can see something. All its `rules` must allow it, unless they are an admin."""

    user: str
    name: str
    visible: bool
    is_admin: bool
    rules: tuple[RuleVerdict, ...]
