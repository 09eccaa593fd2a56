"""How an operation's arguments, result and errors look in HTTP."""

from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Generic, TypeVar, get_args, get_origin

from ground.catalog.core.operation import Operation, Upload
from ground.model import errors
from ground.model.codec import encode
from ground.model.errors import GroundError
from ground.model.graph import Kind
from ground.model.page import Page

T = TypeVar("T")

PREFIX = "/api/v1"
IDEMPOTENCY_KEY = "Idempotency-Key"
PROBLEM_TYPE = "application/problem+json"
LINES_TYPE = "application/jsonl"
PAGE_SIZE = 1000  # of a list whose caller sets no limit

COLLECTIONS: dict[Kind, str] = {kind: kind.replace("_", "-") + "s" for kind in get_args(Kind)}

_ERROR = "urn:ground:error:"


@dataclass(frozen=True, slots=True)
class Results(Generic[T]):
    """A page of a list. Pass `next` as `cursor` for the following one."""

    results: list[T]
    next: str | None


@dataclass(frozen=True, slots=True)
class Problem:
    """An error, as RFC 9457 describes."""

    type: str
    title: str
    status: int
    detail: str

    @classmethod
    def of(cls, error: GroundError) -> "Problem":
        detail = str(error).encode(errors="replace").decode()
        public = next(c for c in type(error).__mro__ if c.__module__ == errors.__name__)
        return cls(_ERROR + public.__name__, HTTPStatus(error.status).phrase, error.status, detail)

    def error(self) -> GroundError:
        """The error that the server raised, as the same class."""
        found = getattr(errors, self.type.removeprefix(_ERROR), None)
        is_ours = isinstance(found, type) and issubclass(found, GroundError)
        return found(self.detail) if found and is_ours else GroundError(self.detail)


def to_json(result: object) -> bytes:
    """A result as a REST reply and `--json` give it."""
    return encode(Results(result, result.next) if isinstance(result, Page) else result)


def reply_type(operation: Operation[..., Any]) -> Any:
    """The type of an operation's reply, or None where that is a stream of lines."""
    declared = operation.signature.return_annotation
    if get_origin(declared) is Page:
        return Results[get_args(declared)[0]]  # type: ignore[misc]
    return None if get_origin(declared) is Iterator else declared


def is_upload(annotation: object) -> bool:
    return Upload in (annotation, *get_args(annotation))


def pages_to_the_end(operation: Operation[..., Any]) -> bool:
    """Whether it returns every result when given no limit. Over HTTP, each page is a request."""
    parameters = operation.signature.parameters
    return "cursor" in parameters and parameters["limit"].default is None
