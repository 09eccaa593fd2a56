import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.crawling.servers import program, succeeds


def in_its_own_network(*command):
    unshare, ip = program("unshare", "util-linux"), program("ip", "iproute2")
    isolated = [unshare, "--net", "--map-root-user"]
    if not succeeds([*isolated, "true"]):
        pytest.skip("Needs network namespaces: run as root, or allow user namespaces")
    return [*isolated, "sh", "-c", '"$0" link set lo up && exec "$@"', ip, *command]


def test_a_real_metastore_gives_tables_partitions_comments_and_views(embedded, tmp_path, request):
    program("java", "default-jre-headless")
    if not find_spec("pyspark"):
        pytest.skip("Needs the Metastore in pyspark: pip install pyspark")
    command = in_its_own_network(sys.executable, "-m", "tests.crawling.metastore", tmp_path)

    printed = subprocess.check_output(command, cwd=request.config.rootpath, timeout=600)

    first, second = json.loads(printed)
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
