"""An operation is declared once, and is then a Python method, a REST route and a client call."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import cached_property, wraps
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar, overload

from ground.catalog.core.context import Context, Request
from ground.model.access import Role
from ground.model.codec import convert, encode
from ground.model.errors import Invalid, NotFound
from ground.model.names import canonical_uri
from ground.model.settings import Settings
from ground.model.times import parse_time
from ground.storage.ports import Queue

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True, slots=True)
class Upload:
    """A file sent with a request. The server keeps it only while it answers."""

    path: str

    def digest(self) -> bytes:
        with Path(self.path).open("rb") as file:
            return file_digest(file, sha256).digest()


@dataclass(frozen=True, slots=True)
class Route:
    """Where an operation is under /api/v1. Clients use the first of its paths.

    An argument named in braces is in the path, where `{kind}` stands for each of the six kinds.
    The rest are in the query string or, for a POST, the JSON body. If `body` names an argument,
    that one is the whole body. `wire_names` gives any argument another name on the wire.
    """

    method: str
    paths: tuple[str, ...]
    role: Role
    status: int
    body: str | None
    wire_names: Mapping[str, str]


class Connection(Protocol):
    """How calls reach a catalog: in this process, or over HTTP."""

    @property
    def queue(self) -> Queue: ...

    @property
    def settings(self) -> Settings: ...

    def call(self, operation: "Operation[..., R]", arguments: dict[str, Any], key: str | None) -> R:
        """Run an operation on checked arguments, under an idempotency key if one is given."""

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Client:
    """The caller's end of a connection, with the idempotency key that its writes carry, if any."""

    connection: Connection
    key: str | None = None

    def call(self, operation: "Operation[P, R]", /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Check the arguments, and run an operation wherever the catalog is.

        A name that finds nothing may be a path, which only the caller's machine can resolve.
        """
        arguments = operation.checked(operation.signature.bind(*args, **kwargs).arguments)
        try:
            return self.connection.call(operation, arguments, self.key)
        except NotFound:
            name = arguments.get("name")
            if not (isinstance(name, str) and os.path.lexists(name)):
                raise
        return self.connection.call(operation, arguments | {"name": canonical_uri(name)}, self.key)


class HasClient(Protocol):
    _client: Client


class Method(Generic[P, R]):
    """A function that becomes a method of Catalog when it is assigned to a class attribute."""

    def __init__(self, function: Callable[Concatenate[Any, P], R]) -> None:
        self.function = function
        self.name = function.__name__
        self.__doc__ = function.__doc__

    @cached_property
    def signature(self) -> inspect.Signature:
        """As callers see it, without the first parameter."""
        full = inspect.signature(self.function)
        return full.replace(parameters=list(full.parameters.values())[1:])

    @overload
    def __get__(self, catalog: None, owner: type) -> Self: ...
    @overload
    def __get__(self, catalog: HasClient, owner: type) -> Callable[P, R]: ...
    def __get__(self, catalog: HasClient | None, owner: type) -> Self | Callable[P, R]:
        if catalog is None:
            return self

        @wraps(self.function)
        def method(*args: P.args, **kwargs: P.kwargs) -> R:
            return self.through(catalog._client, *args, **kwargs)

        method.__signature__ = self.signature  # type: ignore[attr-defined]
        return method

    def through(self, client: Client, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(client, *args, **kwargs)


def client_side(function: Callable[Concatenate[Client, P], R]) -> Method[P, R]:
    """Make a method of a function that works on the caller's machine, such as by reading a file."""
    return Method(function)


class Operation(Method[P, R]):
    """A function of a Context, with a route. Calling it directly makes no checks."""

    def __init__(self, function: Callable[Concatenate[Context, P], R], route: Route) -> None:
        super().__init__(function)
        self.route = route

    def __call__(self, ctx: Context, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(ctx, *args, **kwargs)

    def through(self, client: Client, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return client.call(self, *args, **kwargs)

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Convert arguments to their declared types. Raises Invalid, naming the bad one."""
        parameters = self.signature.parameters
        return {
            name: convert(
                _localised(value, wanted := parameters[name].annotation), wanted, what=name
            )
            for name, value in arguments.items()
        }

    def run(self, ctx: Context, arguments: dict[str, Any], key: str | None = None) -> R:
        """Run for a caller. This is the one place where roles are enforced."""
        ctx.caller.require(self.route.role)
        try:
            if key is not None:
                ctx = replace(ctx, request=Request(key, self._digest(arguments)))
            return self.function(ctx, **arguments)  # type: ignore[call-arg]
        except UnicodeEncodeError as error:
            raise Invalid(f"This is not valid Unicode text: {error.object!r:.80}") from None

    def _digest(self, arguments: dict[str, Any]) -> str:
        digest = sha256(self.name.encode())
        for name, value in sorted(arguments.items()):
            content = value.digest() if isinstance(value, Upload) else encode(value)
            digest.update(name.encode() + content)
        return digest.hexdigest()


def operation(
    route: str,
    role: Role = "reader",
    *,
    also: str | None = None,
    status: int = 200,
    body: str | None = None,
    wire_names: Mapping[str, str] | None = None,
) -> Callable[[Callable[Concatenate[Context, P], R]], Operation[P, R]]:
    """Declare an operation, as in `@operation("GET /datasets/{name}/lineage")`."""
    method, path = route.split()
    paths = (path, also) if also else (path,)
    return lambda function: Operation(
        function, Route(method, paths, role, status, body, wire_names or {})
    )


def _localised(value: object, wanted: object) -> object:
    """Resolve what depends on the caller's machine: its working folder and its time zone."""
    if isinstance(value, os.PathLike):
        return canonical_uri(os.fspath(value))
    if isinstance(value, str) and wanted in (datetime, datetime | None):
        return parse_time(value)
    if isinstance(value, datetime):
        return value if value.tzinfo else value.astimezone()
    if isinstance(value, date):
        return datetime.combine(value, time.max).astimezone()
    return value
