"""What all BI tools share: datasets, charts and dashboards, each with a query over its inputs."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

from xxhash import xxh3_64_hexdigest

from ground.catalog.ingest.crawler import Found
from ground.model import dataset as tag
from ground.model.codec import decode, encode
from ground.model.credentials import code_without_secrets, without_secrets
from ground.model.names import canonical_uri
from ground.model.observation import Failure, Observation
from ground.model.settings import Settings
from ground.model.sources import settings_for
from ground_crawlers.include_exclude import is_selected

MAX_TITLE = 200
NOT_IN_A_NAME = re.compile(r"[/\\#?*\s\0]+")


@dataclass(frozen=True, slots=True, kw_only=True)
class Asset:
    """A dataset, chart or dashboard. `columns` maps names to descriptions.

    `query` calls the assets at the URIs in `inputs` input_0, input_1 and so on. Any other table
    that it names is in the `database` with that URI, and by default in `schema`.
    """

    uri: str
    kind: str
    url: str
    query: str | None
    dialect: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    database: str | None = None
    schema: str | None = None
    description: str | None = None
    owners: tuple[str, ...] = ()


class AssetCrawler(ABC):
    """Implements Crawler for a tool whose `assets` a subclass lists."""

    def __init__(self, location: str, settings: Settings) -> None:
        self.uri = canonical_uri(location)
        self.source = settings_for(location, settings)

    @abstractmethod
    def assets(self) -> Iterator[Asset]:
        """All that the tool has. Raises Unavailable."""

    def uris(self, kind: str, titles: dict[int, str]) -> dict[int, str]:
        """A URI for each id. Of several with one title, all but the oldest also have their id."""
        uris: dict[str, int] = {}
        for id in sorted(titles):
            title = NOT_IN_A_NAME.sub(" ", without_secrets(titles[id]))[:MAX_TITLE].strip(" .")
            uri = f"{self.uri}/{kind}s/{title or id}"
            uris[f"{uri} ({id})" if uri in uris else uri] = id
        return {id: uri for uri, id in uris.items()}

    def observe(self) -> Iterator[Observation | Failure]:
        for asset in self.assets():
            if self.covers(asset.uri):
                text = encode(asset)
                yield Observation(asset.uri, xxh3_64_hexdigest(text), locator=(text.decode(),))

    def covers(self, uri: str) -> bool:
        return is_selected(uri.removeprefix(f"{self.uri}/"), self.source)

    def open(self, observation: Observation) -> Iterator[Found | Failure]:
        asset = decode(observation.locator[0].encode(), Asset)
        tags = {
            tag.CONSUMER: asset.kind,
            tag.QUERY: code_without_secrets(asset.query or ""),
            tag.QUERY_DIALECT: asset.dialect or "",
            tag.QUERY_DATABASE: asset.database or "",
            tag.QUERY_SCHEMA: asset.schema or "",
            tag.INPUTS: list(asset.inputs),
            tag.SOURCE_OWNER: "".join(asset.owners[:1]),
            tag.COLUMN_COMMENTS: list(map(without_secrets, asset.columns.values())),
            "owners": list(asset.owners),
            "url": asset.url,
        }
        columns = [tag.Declared(name, "unknown") for name in asset.columns]
        description = asset.description and without_secrets(asset.description)
        yield Found(columns, description=description, tags=tags)


def select(columns: dict[str, str], source: str, dialect: str | None) -> str:
    """A query that gives each column from its expression. Each may end with a comment."""
    items = [f"{value}\nAS {quoted(name, dialect)}" for name, value in columns.items()]
    return f"SELECT {', '.join(items) or '1'} FROM {source}"


def quoted(name: str, dialect: str | None) -> str:
    from sqlglot import exp

    return exp.to_identifier(name, quoted=True).sql(dialect or "duckdb")
