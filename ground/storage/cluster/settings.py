"""The settings that say where each server is, and how to log in to it."""

import ssl
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

from msgspec import Meta

from ground.model.errors import Invalid
from ground.model.settings import Settings, resolve_secret

_HOST_AND_PORT = r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}"

Addresses = Annotated[str, Meta(pattern=rf"^{_HOST_AND_PORT}(, ?{_HOST_AND_PORT})*$")]
Count = Annotated[int, Meta(gt=0)]
Prefix = Annotated[str, Meta(pattern="^[a-z0-9][a-z0-9-]{0,99}$")]
Seconds = Annotated[float, Meta(gt=0)]

CONNECT_SECONDS = 10


class _FixedTrustContext(ssl.SSLContext):
    """A TLS context that accepts no more certificate authorities once it is made.

    Elasticsearch's client adds every public authority to the context that it is given, and has no
    option to turn that off. A server would then be trusted without the `ca` that the user named.
    """

    _fixed = False

    @classmethod
    def trusting(cls, ca: str | None) -> Self:
        """Trusts the authorities in the file `ca` or, without one, the system's."""
        context = cls(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags = ssl.create_default_context(cafile=ca).verify_flags
        if ca:
            context.load_verify_locations(ca)
        else:
            context.load_default_certs()
        context._fixed = True
        return context

    def load_verify_locations(self, *args: Any, **kwargs: Any) -> None:
        if not self._fixed:
            super().load_verify_locations(*args, **kwargs)


@dataclass(frozen=True, slots=True, kw_only=True)
class ServerSettings:
    """`password` is a reference such as env:NAME. `ca`, `certificate` and `key` are PEM files."""

    name: ClassVar[str]

    address: Addresses
    user: str = ""
    password: str = ""
    tls: bool = True
    ca: str | None = None
    certificate: str | None = None
    key: str | None = None
    timeout: Seconds = 60

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """This server's section. Relative paths start from the folder of the settings file."""
        server = settings.section(cls.name.lower(), cls)
        ca, certificate, key = (
            path and str(settings.folder / path)
            for path in (server.ca, server.certificate, server.key)
        )
        return replace(server, ca=ca, certificate=certificate, key=key)

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.address.split(",")]

    def login(self) -> tuple[str, str] | None:
        """The user and the password itself, if there is a user. Raises Invalid."""
        return (self.user, resolve_secret(self.password)) if self.user else None

    def tls_context(self) -> ssl.SSLContext | None:
        """A context that checks the server's certificate and host name. None if TLS is off."""
        if not self.tls:
            return None
        try:
            context = _FixedTrustContext.trusting(self.ca or None)
            if self.certificate:
                context.load_cert_chain(self.certificate, self.key)
        except OSError as error:
            raise Invalid(f"Cannot load the TLS files of [{self.name.lower()}]: {error}.") from None
        return context

    def error_message(self, cause: object) -> str:
        """A sentence that names this server, and why it cannot be used."""
        return f"Cannot use {self.name} at {self.address}: {str(cause).rstrip('.')}."


@dataclass(frozen=True, slots=True, kw_only=True)
class Neo4jServer(ServerSettings):
    """`routing` is for a cluster of Neo4j servers. `long_timeout` bounds imports and exports."""

    name = "Neo4j"

    database: str = "neo4j"
    routing: bool = False
    long_timeout: Seconds = 6 * 3600


@dataclass(frozen=True, slots=True, kw_only=True)
class KafkaServer(ServerSettings):
    """`prefix` starts the names of topics and groups. `partitions` caps the number of busy workers.

    `retention` is how long tasks and their rows are kept. Like `replicas`, it applies when a topic
    is made. `change_readers` are the users to let read the change log, and no other topic.
    """

    name = "Kafka"

    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    prefix: Prefix = "ground"
    partitions: Count = 8
    replicas: Count | None = None
    retention: Seconds = 6 * 3600
    dead_letter_retention: Seconds = 7 * 24 * 3600
    change_readers: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ElasticsearchServer(ServerSettings):
    """`prefix` starts the names of indexes and aliases."""

    name = "Elasticsearch"

    prefix: Prefix = "ground"
    shards: Count = 1
