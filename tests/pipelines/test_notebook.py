import os
import sys

import pytest
from jupyter_client import KernelManager


@pytest.fixture
def run(lake, tmp_path):
    """Runs a cell in a real kernel that has loaded the extension, and returns what it warned of."""
    settings = {
        "GROUND_CATALOG": str(tmp_path / "catalog"),
        "JPY_SESSION_NAME": str(lake / "fares.ipynb"),
        "IPYTHONDIR": str(tmp_path / "ipython"),
    }
    kernel = KernelManager(ip="127.0.0.1", connection_file=str(tmp_path / "kernel.json"))
    kernel.kernel_spec.argv[0] = sys.executable
    kernel.start_kernel(cwd=lake, env=os.environ | settings)
    client = kernel.client()
    client.start_channels()

    def run_cell(code, id=None):
        request = {"code": code, "silent": False, "store_history": True}
        message = client.session.msg("execute_request", request, metadata={"cellId": id})
        client.shell_channel.send(message)
        printed = ""
        while True:
            reply = client.get_iopub_msg(timeout=300)
            content = reply["content"]
            printed += content.get("text", "") + content.get("evalue", "")
            is_ours = reply["parent_header"].get("msg_id") == message["header"]["msg_id"]
            if is_ours and content.get("execution_state") == "idle":
                return printed

    try:
        client.wait_for_ready(timeout=300)
        assert run_cell("%load_ext ground") == ""
        yield run_cell
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


def test_a_kernel_records_cells_dataframes_and_the_lineage_between_them(run, embedded, lake):
    (lake / "trips.csv").write_text("zone,fare,tip\na,10,1\na,20,0\nb,5,5\n")
    embedded.crawl(lake)

    printed = [
        run("import pandas as pd\nname = 'trips'.join(['', '.csv'])"),
        run("def pay(table):\n    return table.assign(paid=table.fare + table.tip)"),
        run("trips = pd.read_csv(name)", "read"),
        run("totals = pay(trips).groupby('zone')[['paid']].sum()", "sum"),
        run("totals = pay(trips).groupby('zone')[['paid']].max()", "sum"),
        run("totals.head();", "look"),
        run("trips['fare'] *= 100"),
        run("totals.to_csv('totals.csv')", "save"),
    ]

    assert printed == [""] * 8
    totals = embedded.dataset("fares.ipynb#totals")
    assert (totals.rows, len(embedded.history(totals.name))) == (2, 2)
    assert len(embedded.history("fares.ipynb#cell-sum.py")) == 2
    near = embedded.lineage(totals.name, "paid", depth=1).edges
    assert {(str(edge.source), edge.via.name, edge.how) for edge in near} == {
        ("fares.ipynb#trips.fare", "fares.ipynb#cell-sum.py", "observed"),
        ("fares.ipynb#trips.tip", "fares.ipynb#cell-sum.py", "observed"),
    }
    changed, read = embedded.history("fares.ipynb#trips")
    assert (near[0].source.version, near[0].target.version) == (read.id, totals.version)
    reached = embedded.lineage("trips.csv", "tip", "downstream").edges
    assert reached[-1].target.name.endswith("totals.csv")
    assert embedded.lineage("totals.csv", depth=1).edges[0].source.name == totals.name
    assert changed.parents == (read.id,)
    assert embedded.verify().faults == ()

    assert run("odd = pd.DataFrame([[object(), 1], [2, {}]], columns=['a', 'a'])") == ""
    assert embedded.dataset("fares.ipynb#odd").columns[0].name == "a"

    assert run("%unload_ext ground") == run("later = trips.copy()") == ""
    assert "fares.ipynb#later" not in [dataset.name for dataset in embedded.datasets()]
