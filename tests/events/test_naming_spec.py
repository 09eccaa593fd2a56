"""A crawl and an event give one table one URI, for each row of OpenLineage's naming conventions."""

import pytest

from ground.catalog.integrations.openlineage.locations import namespace_mappings, uri_of
from ground.model.openlineage import Identifier
from ground.model.settings import Settings
from ground.model.sources import source_uri
from ground.model.uris import connected_uri, standard_uri, table_uri

ATHENA, AZURE = "athena.us-east-1.amazonaws.com", "lake@acme.dfs.core.windows.net"
REDSHIFT = "redshift+psycopg2://u@main.c1x2.us-east-1.redshift.amazonaws.com:5439/shop"
TABLES = [  # namespace, name, the URL that is crawled, and the names that its driver lists
    (f"awsathena://{ATHENA}", "AwsDataCatalog.s.t", f"awsathena+rest://@{ATHENA}:443/s?a=b", "s t"),
    ("bigquery", "acme.sales.Orders", "bigquery://acme", "sales Orders"),
    ("bigquery", "acme.sales.Orders$20260101", "bigquery://acme/sales", "sales Orders"),
    ("cassandra://h:9042", "k.t", "cassandra://h:9042/k", "t"),
    ("crate://h:4200", "d.s.t", "crate://h:4200/d", "s t"),
    ("db2://h:50000", "D.S.T", "db2+ibm_db://u:p@h:50000/D", "s t"),
    ("fabric-warehouse://h", "d.s.t", "fabric-warehouse://h/d", "s t"),
    ("hive://h:9083", "d.t", "hive://h", "d t"),
    ("milvus://h:19530", "d.c", "milvus://h:19530/d", "c"),
    ("mssql://h:1433", "d.dbo.t", "mssql+pyodbc://u:p@h/d?driver=x", "dbo t"),
    ("mysql://h:3306", "d.t", "mariadb+pymysql://u@h/d", "t"),
    ("oceanbase://h:2881", "d.t", "oceanbase://u@h:2881/d", "t"),
    ("oracle://h:1521", "PDB.HR.T", "oracle+oracledb://u:p@h:1521/?service_name=PDB", "hr t"),
    ("oracle://h:1521", "SID.HR.T", "oracle://u:p@h/SID", "hr t"),
    ("postgres://h:5432", r"d.s.a\.b", "postgresql://u@h/d", "s a.b"),
    ("presto://h:8080", "c.s.t", "presto://u@h:8080/c/s", "s t"),
    ("redshift://main.us-east-1:5439", "shop.s.t", REDSHIFT, "s t"),
    ("sqlserver://h:1433", "d.dbo.t", "mssql+pymssql://u@h:1433/d", "dbo t"),
    ("snowflake://ORG-ACCT", "SHOP.PUBLIC.T", "snowflake://u:p@org-acct/SHOP", "public t"),
    ("snowflake://org-acct", "SHOP.PUBLIC.T", "snowflake://u@org-acct/SHOP/PUBLIC?a=b", "public t"),
    ("snowflake://x1.aws", "D.S.T", "snowflake://u@x1.aws.snowflakecomputing.com/d", "s t"),
    ("spanner://p:i", "d.s.t", "spanner://p:i/d", "s t"),
    ("teradata://h:1025", "d.t", "teradatasql://u:p@h:1025/d", "t"),
    ("trino://127.0.0.1:8080", "c.s.t", "trino://u@localhost:8080/c/s", "s t"),
    ("unitycatalog://h", "c.s.t", "databricks://token:x@h?http_path=/p&catalog=c", "s t"),
]
FILES = [
    (f"abfss://{AZURE}", f"abfss://{AZURE}"),
    (f"abfss://{AZURE}", f"abfs://{AZURE}"),
    (f"wasbs://{AZURE.replace('dfs', 'blob')}", f"abfss://{AZURE}"),
    ("dbfs://workspace", "dbfs://workspace"),
    ("file", ""),
    ("gs://bucket", "gcs://bucket"),
    ("hdfs://node:8020", "hdfs://node:8020"),
    ("s3://bucket", "s3a://bucket"),
    ("s3a://bucket", "s3://bucket"),
]


@pytest.mark.parametrize(("namespace", "name", "url", "listed"), TABLES)
def test_a_table(namespace, name, url, listed):
    crawled = table_uri(connected_uri(source_uri(url)), *listed.split())

    assert uri_of(Identifier(namespace, name), []) == crawled
    assert crawled.startswith(source_uri(url) + "/")


@pytest.mark.parametrize(("namespace", "url"), FILES)
def test_a_file(namespace, url):
    crawled = standard_uri(source_uri(f"{url}/raw/a.csv"))

    assert uri_of(Identifier(namespace, "/raw/a.csv"), []) == crawled


@pytest.mark.parametrize(
    ("namespace", "name", "uri"),
    [
        ("arn:aws:glue:us-east-1:1", "table/d/t", None),
        ("azurecosmos://h/dbs/d", "colls/t", "azurecosmos://h/dbs/d/colls/t"),
        ("azurekusto://h.kusto.windows.net", "d/t", "azurekusto://h.kusto.windows.net/d/t"),
        ("box://h:443/7", "a/b.csv", "box://h:443/7/a/b.csv"),
        ("file://host", "/a/b.csv", "file://host/a/b.csv"),
        ("filenet://h:443/7", "a/b.csv", "filenet://h:443/7/a/b.csv"),
        ("inmemory://", "frame", "inmemory:///frame"),
        ("kafka://h:9092", "a.b", "kafka://h:9092/a.b"),
        ("mssharepoint://h:443/site", "a/b.csv", "mssharepoint://h:443/site/a/b.csv"),
        ("pubsub", "topic:p:t", None),
    ],
)
def test_a_store_that_no_crawler_reads_keeps_its_name_whole(namespace, name, uri):
    assert uri_of(Identifier(namespace, name), []) == uri


def test_synapse_names_no_database_so_its_source_lists_the_namespace():
    source = {"uri": "mssql+pyodbc://u@h/pool", "namespaces": ["sqlserver://h:1433"]}
    mappings = namespace_mappings(Settings(values={"sources": {"pool": source}}))

    assert uri_of(Identifier("sqlserver://h:1433", "dbo.t"), mappings) == "mssql://h/pool/dbo/t"
