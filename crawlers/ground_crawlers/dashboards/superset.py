"""Apache Superset, through its REST API."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from ground.model.errors import GroundError, Unavailable
from ground.model.settings import Settings
from ground.model.sources import source_uri
from ground.model.uris import split_password
from ground_crawlers.dashboards.assets import Asset, AssetCrawler, quoted, select

if TYPE_CHECKING:
    import httpx

SCHEMES = {"superset": "https", "superset+http": "http"}
PAGE_SIZE = 100  # the most that Superset gives
SAME_NAME = (
    "bigquery clickhouse databricks duckdb hive mysql oracle redshift snowflake sqlite trino"
)
DIALECTS = {name: name for name in SAME_NAME.split()} | {"postgresql": "postgres", "mssql": "tsql"}
# Each type of chart has its own parameters. These are the ones that hold columns and metrics.
NAMES_COLUMNS = re.compile(
    r"metric|groupby|column|^(?:x_axis|series|entity|size|x|y|source|target|granularity_sqla)$"
)

Json = dict[str, Any]


class SupersetCrawler(AssetCrawler):
    """Implements Crawler for `superset://HOST`, or `superset+http://HOST` without TLS."""

    def __init__(self, location: str, settings: Settings) -> None:
        super().__init__(location, settings)
        scheme, _, rest = self.uri.partition("://")
        self._base, self._location = f"{SCHEMES[scheme]}://{rest}", location

    @staticmethod
    def accepts(location: str) -> bool:
        return "://" in location and location.partition("://")[0] in SCHEMES

    def assets(self) -> Iterator[Asset]:
        import httpx

        try:
            with httpx.Client(base_url=f"{self._base}/api/v1", timeout=self.source.timeout) as api:
                self._sign_in(api)
                yield from self._assets(api)
        except httpx.HTTPStatusError as error:
            status, path = error.response.status_code, error.request.url.path
            hint = " Check the username and password, and the user's roles." * (
                status in (401, 403)
            )
            raise Unavailable(f"Superset answered {status} to {path}.{hint}") from None
        except httpx.HTTPError as error:
            raise Unavailable(f"Cannot reach Superset at {self._base}: {error}.") from None
        except (LookupError, TypeError, ValueError):
            raise Unavailable(f"{self._base} does not answer as Superset's API does.") from None

    def _sign_in(self, api: "httpx.Client") -> None:
        url, password = split_password(self._location)
        given = {"username": unquote(urlsplit(url).username or ""), "password": password or ""}
        login = {"provider": "db", **given, **self.source.arguments()}
        token = api.post("/security/login", json=login).raise_for_status().json()["access_token"]
        api.headers["Authorization"] = f"Bearer {token}"

    def _assets(self, api: "httpx.Client") -> Iterator[Asset]:
        tables, charts, boards = (_listed(api, kind) for kind in ("dataset", "chart", "dashboard"))
        databases = {
            id: _database(api, id) for id in {t["database"]["id"] for t in tables.values()}
        }
        datasets = {}
        for id, uri in self.uris(
            "dataset", {i: t["table_name"] for i, t in tables.items()}
        ).items():
            table = api.get(f"/dataset/{id}").raise_for_status().json()["result"]
            datasets[id] = self._dataset(uri, table, databases[table["database"]["id"]])
        yield from datasets.values()
        shown: dict[int, list[Asset]] = {id: [] for id in boards}
        for id, uri in self.uris("chart", {i: c["slice_name"] for i, c in charts.items()}).items():
            yield (chart := self._chart(uri, charts[id], datasets.get(charts[id]["datasource_id"])))
            for board in charts[id]["dashboards"]:
                shown.get(board["id"], []).append(chart)
        titles = {id: board["dashboard_title"] or "" for id, board in boards.items()}
        for id, uri in self.uris("dashboard", titles).items():
            inputs = ", ".join(f"input_{at}" for at in range(len(shown[id])))
            yield Asset(
                uri=uri,
                kind="dashboard",
                url=f"{self._base}/superset/dashboard/{id}/",
                query=inputs and f"SELECT * FROM {inputs}",
                columns={name: "" for chart in shown[id] for name in chart.columns},
                inputs=tuple(chart.uri for chart in shown[id]),
                owners=_owners(boards[id]),
            )

    def _dataset(self, uri: str, table: Json, database: str | None) -> Asset:
        dialect = DIALECTS.get(table["database"].get("backend"))
        fields = {column["column_name"]: column for column in table["columns"]}
        fields = {metric["metric_name"]: metric for metric in table["metrics"]} | fields
        values = {name: one["expression"] or quoted(name, dialect) for name, one in fields.items()}
        parts = filter(None, (table.get("catalog"), table["schema"], table["table_name"]))
        source = ".".join(quoted(part, dialect) for part in parts)
        if table["sql"]:
            source = f"({table['sql'].strip().rstrip(';')}\n) AS virtual_table"
        return Asset(
            uri=uri,
            kind="dataset",
            url=f"{self._base}/explore/?datasource_type=table&datasource_id={table['id']}",
            query=select(values, source, dialect),
            dialect=dialect,
            columns={name: one["description"] or "" for name, one in fields.items()},
            database=database,
            schema=table["schema"],
            description=table["description"],
            owners=_owners(table),
        )

    def _chart(self, uri: str, chart: Json, dataset: Asset | None) -> Asset:
        parameters: Json = {}
        with suppress(ValueError, TypeError):
            parameters.update(json.loads(chart["params"]))
        columns, query = _chart_query(parameters, dataset) if dataset else ({}, None)
        return Asset(
            uri=uri,
            kind="chart",
            url=f"{self._base}/explore/?slice_id={chart['id']}",
            query=query,
            dialect=dataset.dialect if dataset else None,
            columns=dict.fromkeys(columns, ""),
            inputs=(dataset.uri,) if dataset else (),
            description=chart["description"],
            owners=_owners(chart),
        )


def _listed(api: "httpx.Client", kind: str) -> dict[int, Json]:
    found: dict[int, Json] = {}
    for page in count():
        paging = {"q": f"(page:{page},page_size:{PAGE_SIZE})"}
        reply = api.get(f"/{kind}/", params=paging).raise_for_status().json()
        found |= {one["id"]: one for one in reply["result"]}
        if not reply["result"] or len(found) >= reply["count"]:
            break
    return found


def _database(api: "httpx.Client", id: int) -> str | None:
    """A database's URI, if the user may see it. Otherwise its tables are matched by name."""
    reply = api.get(f"/database/{id}/connection")
    with suppress(GroundError):
        return source_uri(reply.json()["result"]["sqlalchemy_uri"]) if reply.is_success else None
    return None


def _owners(item: Json) -> tuple[str, ...]:
    return tuple(f"{one['first_name']} {one['last_name']}".strip() for one in item["owners"])


def _chart_query(parameters: Json, dataset: Asset) -> tuple[dict[str, str], str]:
    """What a chart shows, by label, and a query with the same lineage."""
    columns: dict[str, str] = {}
    for key, value in parameters.items():
        for item in (value if isinstance(value, list) else [value]) * bool(
            NAMES_COLUMNS.search(key)
        ):
            if expression := _expression(item, dataset):
                label = item if isinstance(item, str) else item.get("label") or expression
                columns[" ".join(str(label).split())] = expression
    filters = (_expression(one, dataset) for one in parameters.get("adhoc_filters") or ())
    where = " AND ".join(f"({condition}\n)" for condition in filters if condition)
    query = select(columns, "input_0", dataset.dialect)
    return columns, f"{query} WHERE {where}" if where else query


def _expression(item: object, dataset: Asset) -> str | None:
    """The SQL of a column, a saved or ad hoc metric, or a filter. None for any other value."""
    if isinstance(item, str):
        return quoted(item, dataset.dialect) if item in dataset.columns else None
    if not isinstance(item, dict):
        return None
    if item.get("sqlExpression") and item.get("expressionType") != "SIMPLE":
        return str(item["sqlExpression"])
    column = item.get("column")
    name = column.get("column_name") if isinstance(column, dict) else item.get("subject")
    if not isinstance(name, str):
        return None
    value, aggregate = quoted(name, dataset.dialect), item.get("aggregate")
    if aggregate == "COUNT_DISTINCT":
        return f"COUNT(DISTINCT {value})"
    return f"{aggregate}({value})" if aggregate else value
