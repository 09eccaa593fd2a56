"""Start a KDC and a Metastore that needs its tickets, and print what each crawl of it says.

The Metastore listens on every interface, so test_hive.py runs this in a network of its own.
"""

import json
import sys
from pathlib import Path

import ground
from ground.model.settings import Settings
from ground_crawlers.hive import HiveCrawler
from tests.crawling.metastore import PORT, fill, start
from tests.crawling.servers import listens, wait_until
from tests.support.kdc import HOST, REALM, kdc

URL, PRINCIPAL = f"hive://{HOST}", f"hive/_HOST@{REALM}"


def crawl(folder, principal):
    (folder / "catalog").mkdir(exist_ok=True)
    source = f'[sources.hive]\nuri = "{URL}"\nkerberos_principal = "{principal}"\n'
    (folder / "catalog/ground.toml").write_text(source)
    with ground.connect(folder / "catalog") as catalog:
        try:
            report = catalog.crawl("hive")
        except ground.GroundError as error:
            return str(error)
        return f"{len(report.added)} added, {len(report.failed)} failed"


def main(folder, protection):
    core = {"hadoop.security.authentication": "kerberos", "hadoop.rpc.protection": protection}
    properties = "".join(
        f"<property><name>{name}</name><value>{value}</value></property>"
        for name, value in core.items()
    )
    (folder / "core-site.xml").write_text(f"<configuration>{properties}</configuration>")
    with kdc(folder) as realm:
        realm.add("users", "ann", f"other/{HOST}")
        settings = {
            "java.security.krb5.conf": folder / "krb5.conf",
            "hive.metastore.sasl.enabled": "true",
            "hive.metastore.kerberos.principal": f"hive/{HOST}@{REALM}",
            "hive.metastore.kerberos.keytab.file": realm.add("hive", f"hive/{HOST}"),
        }
        with start(folder, settings) as server:
            wait_until(lambda: listens(PORT), server, seconds=300)
            said = {"no ticket": crawl(folder, PRINCIPAL)}
            realm.kinit("ann")
            sources = {"sources": {"hive": {"uri": URL, "kerberos_principal": PRINCIPAL}}}
            with HiveCrawler(URL, Settings(folder, sources))._metastore() as client:
                fill(client, folder)
            said["no principal"] = crawl(folder, "")
            said["wrong principal"] = crawl(folder, f"other/_HOST@{REALM}")
            said["right"] = crawl(folder, PRINCIPAL)
    print(json.dumps(said))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
