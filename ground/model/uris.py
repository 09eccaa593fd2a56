"""Canonical URIs of databases and tables, so that crawls, dbt and OpenLineage agree on them."""

import re
from urllib.parse import parse_qs, unquote, urlsplit

from ground.model.errors import Invalid

AZURE = ("abfs", "wasb", "wasbs")  # in these, the part before "@" is a container, not a user
_SCHEMES = {
    "abfss": "abfs",
    "awsathena": "athena",
    "clickhousedb": "clickhouse",
    "databricks": "unitycatalog",
    "gcs": "gs",
    "ibm_db_sa": "db2",
    "mariadb": "mysql",
    "postgres": "postgresql",
    "s3a": "s3",
    "s3n": "s3",
    "sqlserver": "mssql",
    "teradatasql": "teradata",
}
# The parts of a table's name within a database: 2 for `schema.table`, and 1 without schemas.
DATABASE_DEPTHS = {
    **dict.fromkeys(("athena", "bigquery", "crate", "db2", "duckdb", "fabric-warehouse"), 2),
    **dict.fromkeys(("mssql", "oracle", "postgresql", "presto", "redshift", "snowflake"), 2),
    **dict.fromkeys(("spanner", "trino", "unitycatalog"), 2),
    **dict.fromkeys(("cassandra", "clickhouse", "hive", "milvus", "mysql", "oceanbase"), 1),
    **dict.fromkeys(("sqlite", "teradata"), 1),
}
# The option by which a URL names its database, where that is not in its path.
_DATABASE_OPTIONS = {"athena": "catalog_name", "oracle": "service_name", "unitycatalog": "catalog"}
# OpenLineage names these by their account, or their cluster and region, and not by their host.
_VENDOR_HOST = re.compile(
    r"\.snowflakecomputing\.com(:443)?$|\.\w+(?P<region>\.[\w-]+)\.redshift\.amazonaws\.com"
)
_AZURE_STORE = re.compile(r"^(?:abfs|wasbs?)(://[^/]+\.)(?:blob|dfs)(?=\.core\.)")
_DEFAULT_PORTS = {
    "athena": 443,
    "hive": 9083,
    "mssql": 1433,
    "mysql": 3306,
    "oracle": 1521,
    "postgresql": 5432,
    "redshift": 5439,
    "unitycatalog": 443,
}
_CASE_INSENSITIVE = {
    *("athena", "db2", "hive", "oracle", "presto", "redshift", "snowflake", "trino"),
    "unitycatalog",
}
_LOOPBACK = re.compile(r"^(127\.0\.0\.1|\[::1\])(?=:|$)")
# A password may hold any character, unescaped, but digits before a path or options are a port.
_PORT = r"\d+(?:/|[?;]\w+=)"
_PASSWORD = re.compile(
    rf"(?P<start>[^/]+://[^:/\[]*):(?!{_PORT})(?P<password>.*)(?P<end>@[^@]*)", re.S
)
_PAST_THE_HOST = re.compile("@.*[/?]", re.S)
# Almost surely a host, and not part of a password: it has a dot or a port, or options follow it.
_SURE_HOST = re.compile(r"@(localhost|[^@/]*\w[.:]\w[^@/]*|\[.*\])[/?]|@.*\?\w+=", re.S)


def scheme_of(url: str) -> str:
    """A URL's scheme under its usual name, without its driver.

    >>> scheme_of("jdbc:postgres://db"), scheme_of("mysql+pymysql://db")
    ('postgresql', 'mysql')
    """
    scheme = url.lower().removeprefix("jdbc:").partition(":")[0].partition("+")[0]
    return _SCHEMES.get(scheme, scheme)


def split_password(url: str) -> tuple[str, str | None]:
    """A URL without its password, and the password. Raises Invalid if its end is ambiguous."""
    if not (match := _PASSWORD.fullmatch(url)):
        return url, None
    password, end = match["password"], match["end"]
    # In a file URL, the last @ could be in a folder's name. A database URL has no folders.
    is_database = scheme_of(url) in {*_DEFAULT_PORTS, *_CASE_INSENSITIVE}
    is_plain = is_database and "/" in end and not _SURE_HOST.search(password)
    if _PAST_THE_HOST.search(password) and not is_plain:
        raise Invalid(
            "A URL has a password and a second @, so its host is in doubt. Write the other as %40, "
            "or give the password under `credentials` in the source's settings."
        )
    return match["start"] + end, unquote(password)


def database_uri(url: str) -> str:
    """The canonical URI of a database on a server: no driver, credentials, default port or options.

    >>> database_uri("postgres+psycopg://ann:secret@127.0.0.1:5432/shop?sslmode=require")
    'postgresql://localhost/shop'
    """
    try:
        parts = urlsplit("//" + split_password(url)[0].partition("://")[2])
    except ValueError as error:
        raise Invalid(f"That is not a URL: {error}.") from None
    scheme = scheme_of(url)
    host = _LOOPBACK.sub("localhost", parts.netloc.rpartition("@")[2].lower())
    host = _VENDOR_HOST.sub(r"\g<region>", host).removesuffix(f":{_DEFAULT_PORTS.get(scheme)}")
    path = [name for name in parts.path.split("/") if name]
    database = parse_qs(parts.query).get(_DATABASE_OPTIONS.get(scheme, ""), [])
    if scheme == "athena" and parts.query:  # a URL to connect to, whose path is a schema
        database = database or ["awsdatacatalog"]
    return table_uri(f"{scheme}://{host}", *database, *path)


def connected_uri(uri: str) -> str:
    """The database that holds what a canonical URI names, which may be a schema or a table.

    >>> connected_uri("snowflake://acme/shop/public"), connected_uri("bigquery://acme/sales")
    ('snowflake://acme/shop', 'bigquery://acme')
    """
    scheme = scheme_of(uri)
    if scheme not in DATABASE_DEPTHS:
        return uri
    return "/".join(uri.split("/")[: 3 if scheme == "bigquery" else 4])


def standard_uri(uri: str) -> str:
    """One URI for an object, whichever of its store's schemes and endpoints was used to reach it.

    >>> standard_uri("s3a://lake/a.csv"), standard_uri("wasbs://c@acme.blob.core.windows.net/a")
    ('s3://lake/a.csv', 'abfs://c@acme.dfs.core.windows.net/a')
    """
    scheme, is_url, rest = uri.partition("://")
    return _AZURE_STORE.sub(r"abfs\1dfs", f"{scheme_of(scheme)}://{rest}") if is_url else uri


def table_uri(database: str, *names: str) -> str:
    """The URI of a table, from its database's and the names that lead from there to it.

    >>> table_uri("snowflake://acme", "SHOP", "PUBLIC", "ORDERS")
    'snowflake://acme/shop/public/orders'
    """
    uri = "/".join([database, *names])
    return uri.lower() if scheme_of(database) in _CASE_INSENSITIVE else uri
