import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.crawling.servers import program, succeeds
from tests.support.kdc import require_kerberos


def in_its_own_network(*command):
    unshare, ip = program("unshare", "util-linux"), program("ip", "iproute2")
    isolated = [unshare, "--net", "--map-root-user"]
    if not succeeds([*isolated, "true"]):
        pytest.skip("Needs network namespaces: run as root, or allow user namespaces")
    return [*isolated, "sh", "-c", '"$0" link set lo up && exec "$@"', ip, *command]


def run_beside_a_metastore(request, module, *arguments):
    program("java", "default-jre-headless")
    if not find_spec("pyspark"):
        pytest.skip("Needs the Metastore in pyspark: pip install pyspark")
    command = in_its_own_network(sys.executable, "-m", f"tests.crawling.{module}", *arguments)
    return json.loads(subprocess.check_output(command, cwd=request.config.rootpath, timeout=600))


@pytest.mark.parametrize("protection", ["authentication", "privacy"])
def test_a_kerberised_metastore_needs_a_ticket_for_its_principal(tmp_path, request, protection):
    require_kerberos()

    said = run_beside_a_metastore(request, "kerberised_metastore", tmp_path, protection)

    assert said["right"] == "7 added, 0 failed"
    assert "Run kinit" in said["no ticket"]
    assert "set the source's kerberos_principal" in said["no principal"]
    assert "other/127.0.0.1@SHOP.TEST is its principal" in said["wrong principal"]


def test_a_real_metastore_gives_tables_partitions_comments_and_views(embedded, tmp_path, request):
    first, second = run_beside_a_metastore(request, "metastore", tmp_path)

    assert (len(first["added"]), first["failed"]) == (7, [])
    assert (second["changed"], len(second["unchanged"])) == (["hive/shop/visits"], 6)
    people, visits = embedded.dataset("people"), embedded.dataset("visits")
    assert people.description == "Who buys"
    assert [(c.name, c.null_count, c.comment) for c in people.columns] == [
        ("id", 0, None),
        ("city", 1, "Where they live"),
    ]
    assert (visits.rows, visits.columns[-1].name, visits.columns[-1].max) == (2, "day", 2)
    quoted, old = embedded.dataset("quoted"), embedded.dataset("old")
    assert [(c.name, c.max) for c in quoted.columns] == [("id", "two"), ("city", "20")]
    assert [(c.name, c.null_count) for c in old.columns] == [("id", 0), ("city", 1)]
    assert embedded.dataset("moves").rows == 3
    assert [edge.source.id for edge in embedded.lineage("locals").edges] == [people.id]
