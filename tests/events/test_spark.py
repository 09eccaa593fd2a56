import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from tests.support.events import arrows

LISTENER = "io.openlineage:openlineage-spark_2.13:1.53.0"
JAR = user_cache_path("ground") / "openlineage-spark_2.13-1.53.0.jar"


@pytest.mark.skipif(not find_spec("pyspark"), reason="pip install pyspark")
@pytest.mark.skipif(not shutil.which("java"), reason="apt install openjdk-17-jre-headless")
@pytest.mark.skipif(
    not JAR.exists(),
    reason=f"mvn dependency:copy -Dartifact={LISTENER} -DoutputDirectory={JAR.parent}",
)
def test_a_spark_job_reports_its_tables_and_columns(remote, lake, tmp_path):
    (lake / "sales.csv").write_text("shop,amount,day\nnorth,3,1\nnorth,4,2\nsouth,5,1\n")
    remote.crawl(lake)
    job = [sys.executable, Path(__file__).with_name("spark_job.py"), JAR, remote.url, lake]
    environment = os.environ | {"GROUND_TOKEN": remote.token, "SPARK_LOCAL_IP": "127.0.0.1"}

    subprocess.run(job, env=environment, cwd=tmp_path, check=True, timeout=300)
    remote.crawl(lake)

    totals = remote.dataset("default.totals")
    assert (totals.name, totals.rows) == ("lake/warehouse/totals", 2)
    assert set(arrows(remote, "lake/report", column="total")) == {
        "lake/warehouse/totals.total > lake/report.total",
        "lake/sales.csv.amount > lake/warehouse/totals.total",
    }
    assert {run.state for run in remote.runs(totals.id)} == {"complete"}
    paired = {edge.source.version for edge in remote.lineage(totals.id).edges}
    assert remote.dataset("sales.csv").version in paired
