import sys
from uuid import uuid4

import pyarrow as pa
import pytest
import s3fs
from deltalake import write_deltalake
from pyarrow import parquet
from pyiceberg.catalog.sql import SqlCatalog

from ground.model.errors import GroundError
from tests.crawling.servers import free_port, listens, running, s3_server, wait_until

ROWS = b"id,city\n1,Oslo\n2,Bergen\n"


@pytest.fixture(scope="module")
def endpoint():
    with s3_server() as url:
        yield url


@pytest.fixture
def s3(endpoint, monkeypatch):
    monkeypatch.setenv("LAKE_SECRET", "hunter2")
    return s3fs.S3FileSystem(key="ann", secret="hunter2", endpoint_url=endpoint)


def test_a_bucket_is_crawled_like_a_folder(configured, s3, endpoint):
    bucket = uuid4().hex
    s3.mkdir(bucket)
    s3.pipe({f"{bucket}/raw/{path}": ROWS for path in ("a.csv", "b.csv", "s/k=1/x.csv")})
    with s3.open(f"{bucket}/raw/p.parquet", "wb") as out:
        parquet.write_table(pa.table({"n": [1]}), out)
    login = {"aws_access_key_id": "ann", "aws_secret_access_key": "hunter2", "allow_http": "true"}
    options = {"aws_endpoint_url": endpoint, **login}
    write_deltalake(f"s3://{bucket}/raw/d", pa.table({"n": [1]}), storage_options=options)
    settings = f"""[sources.sea]
        uri = 's3://{bucket}/raw'
        options = {{key = 'ann', endpoint_url = '{endpoint}'}}
        credentials.secret = 'env:LAKE_SECRET'"""

    with configured(settings) as catalog:
        report = catalog.crawl("sea")
        assert report.failed == []
        assert report.added == ["sea/a.csv", "sea/b.csv", "sea/d", "sea/p.parquet", "sea/s"]
        s3.pipe(f"{bucket}/raw/s/k=2/x.csv", ROWS)
        s3.rm(f"{bucket}/raw/b.csv")

        report = catalog.crawl("sea")

        assert (report.changed, report.removed) == (["sea/s"], ["sea/b.csv"])
        assert (len(report.unchanged), catalog.dataset("sea/s").rows) == (3, 4)


def test_a_sources_credentials_reach_an_iceberg_table(configured, s3, endpoint, tmp_path):
    bucket, rows = uuid4().hex, pa.table({"n": [1]})
    s3.mkdir(bucket)
    login = {"s3.access-key-id": "ann", "s3.secret-access-key": "hunter2", "s3.region": "us-east-1"}
    places = {"uri": f"sqlite:///{tmp_path}/w.db", "warehouse": f"s3://{bucket}"}
    with SqlCatalog("w", **places, **login, **{"s3.endpoint": endpoint}) as warehouse:
        warehouse.create_namespace("shop")
        warehouse.create_table("shop.t", rows.schema).append(rows)
    settings = f"""[sources.sea]
        uri = 's3://{bucket}'
        options = {{key = 'ann', token = 't', client_kwargs = {{endpoint_url = '{endpoint}'}}}}
        credentials.secret = 'env:LAKE_SECRET'"""

    with configured(settings) as catalog:
        assert catalog.crawl("sea").failed == []
        assert catalog.dataset("shop/t").rows == 1


def test_a_web_servers_index_is_a_folder_and_its_absence_removes_nothing(embedded, lake, write):
    write({"a.csv": ROWS, "in/b.csv": ROWS})
    port = free_port()
    url = f"http://127.0.0.1:{port}/lake"
    command = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)]
    with running(command, cwd=lake.parent) as server:
        wait_until(lambda: listens(port), server)
        assert embedded.crawl(url).added == ["lake/a.csv", "lake/in/b.csv"]
        assert embedded.crawl(f"{url}/a.csv?token=x").unchanged == ["lake/a.csv"]

    with pytest.raises(GroundError):
        embedded.crawl(url)
    assert len(embedded.datasets()) == 2
