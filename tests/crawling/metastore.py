"""Start a real Hive Metastore, fill it, crawl it twice, and print the two reports.

The Metastore listens on every interface, so test_hive.py runs this in a network of its own.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
from deltalake import write_deltalake
from pyarrow import orc, parquet
from pymetastore.hive_metastore import ttypes as hive
from pymetastore.metastore import HMS

import ground
from ground.model.codec import encode
from tests.crawling.servers import listens, running, wait_until

PORT = 9083
TEXT = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
PARQUET = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"
CSV = "org.apache.hadoop.hive.serde2.OpenCSVSerde"
ORC = "org.apache.hadoop.hive.ql.io.orc.OrcSerde"
COLUMNS = [hive.FieldSchema("id", "int"), hive.FieldSchema("city", "string", "Where they live")]


def start(folder, more_settings=()):
    jars = Path(find_spec("pyspark").origin).parent / "jars"
    settings = {
        "hive.metastore.schema.verification": "false",
        "datanucleus.schema.autoCreateAll": "true",
        "hive.metastore.warehouse.dir": folder / "warehouse",
        **dict(more_settings),
    }
    (folder / "log4j2.properties").write_text("rootLogger.level = off\n")
    java = [
        "java",
        "-Xmx512m",
        "-XX:TieredStopAtLevel=1",
        "-Dlog4j.configurationFile=log4j2.properties",
    ]
    java += [f"-D{name}={value}" for name, value in settings.items()]
    server = ["org.apache.hadoop.hive.metastore.HiveMetaStore", "-p", str(PORT)]
    return running([*java, "-cp", f"{jars}/*:{folder}", *server], cwd=folder)


def storage(folder, serde):
    return hive.StorageDescriptor(
        COLUMNS,
        folder and folder.as_uri(),
        numBuckets=-1,
        serdeInfo=hive.SerDeInfo(serializationLib=serde, parameters={}),
    )


def create(client, name, stored, parameters=None, partitionKeys=(), **more):  # noqa: N803
    more.setdefault("tableType", "EXTERNAL_TABLE")
    parameters = {"EXTERNAL": "TRUE", **(parameters or {})}
    client.create_table(
        hive.Table(
            name, "shop", sd=stored, parameters=parameters, partitionKeys=partitionKeys, **more
        )
    )


def add_partition(client, folder, day):
    place = folder / f"anywhere-{day}"
    place.mkdir()
    parquet.write_table(pa.table({"id": [day], "city": ["Oslo"]}), place / "000000_0")
    client.add_partition(hive.Partition([str(day)], "shop", "visits", sd=storage(place, PARQUET)))


def fill(client, folder):
    client.create_database(hive.Database("shop", parameters={}))
    create(client, "people", storage(folder / "people", TEXT), {"comment": "Who buys"})
    (folder / "people/000000_0").write_text("1\x01Oslo\n2\x01\\N\n")
    day = [hive.FieldSchema("day", "int")]
    create(client, "visits", storage(folder / "visits", PARQUET), partitionKeys=day)
    add_partition(client, folder, 1)
    write_deltalake(folder / "moves", pa.table({"id": [1, 2, 3]}))
    create(
        client, "moves", storage(folder / "moves", PARQUET), {"spark.sql.sources.provider": "delta"}
    )
    create(client, "quoted", storage(folder / "quoted", CSV))
    (folder / "quoted/HIVE_UNION_SUBDIR_1").mkdir()
    (folder / "quoted/HIVE_UNION_SUBDIR_1/000000_0").write_text('"one","10"\n"two","20"\n')
    create(client, "old", storage(folder / "old", ORC))
    orc.write_table(pa.table({"_col0": [1]}), folder / "old/000000_0", compression="zlib")
    query = "SELECT `people`.`id`, `people`.`city` FROM `shop`.`people`"
    create(client, "locals", storage(None, TEXT), tableType="VIRTUAL_VIEW", viewExpandedText=query)


def main(folder):
    with start(folder) as server, ground.connect(folder / "catalog") as catalog:
        wait_until(lambda: listens(PORT), server, seconds=300)
        with HMS.create("127.0.0.1", PORT) as metastore:
            fill(metastore.client, folder)
            first = catalog.crawl("hive://127.0.0.1", "hive")
            add_partition(metastore.client, folder, 2)
            print(encode([first, catalog.crawl("hive://127.0.0.1")]).decode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
