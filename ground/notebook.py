"""`%load_ext ground`: record cells as they run, with the dataframes that they make."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from ground.analysis import analyse
from ground.catalog.catalog import Catalog, client_of
from ground.catalog.core.settings import effective_settings
from ground.catalog.datasets.contents import declared_content
from ground.catalog.ingest.notebooks import record_cell
from ground.catalog.lineage.script_plans import links_between
from ground.connection import connect
from ground.lineage import CellTracer
from ground.model.dataset import Declared
from ground.model.errors import GroundError
from ground.model.names import PART, canonical_uri, stem
from ground.model.observation import Content
from ground.model.workflow import CellEdge, CellRun
from ground.tables import open_table

FRAME_TYPES = {("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table")}
# Profiling a larger dataframe would hold up the next cell for over a second.
MAX_PROFILED_CELLS = 10_000_000


class Recorder:
    """Follows one kernel. The dataframe in `orders` is the dataset `NOTEBOOK.ipynb#orders`."""

    def __init__(self, namespace: dict[str, Any], catalog: Catalog) -> None:
        self._namespace, self.client = namespace, client_of(catalog)
        path = namespace.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME")
        self._prefix = f"{Path(path or 'notebook').stem}.ipynb{PART}"
        self._kernel = CellTracer(self._prefix)
        self._recorded: dict[str, tuple[int, tuple[int, int], list[str]]] = {}

    def after_cell(self, result: Any) -> None:
        """IPython's `post_run_cell` hook. An unreachable catalog never makes a cell fail."""
        try:
            if result.success and (
                run := self._cell_run(result.info.raw_cell, result.info.cell_id)
            ):
                self.client.call(record_cell, run)
        except GroundError as error:
            print(f"Ground did not record this cell: {error}", file=sys.stderr)

    def _cell_run(self, text: str, cell_id: str | None) -> CellRun | None:
        frames = {name: value for name, value in self._namespace.items() if _is_frame(name, value)}
        now = {name: (id(frame), frame.shape, _columns(frame)) for name, frame in frames.items()}
        before, self._recorded = self._recorded, now
        columns = ({name: state[-1] for name, state in s.items()} for s in (before, now))
        flow = self._kernel.follow(text, self._namespace, *columns)
        outputs = {
            self._prefix + name: self._content(frame)
            for name, frame in frames.items()
            if now[name] != before.get(name) or self._prefix + name in flow.outputs
        }
        edges = tuple(
            CellEdge(self._resolve(source), self._resolve(target), tuple(links))
            for (source, target), links in links_between(flow).items()
        )
        if not (outputs or edges):
            return None
        # If the front end gives cells no id, a cell is named after its first output.
        cell_name = cell_id or min(outputs or flow.outputs).rpartition(PART)[2].rpartition("/")[2]
        return CellRun(f"{self._prefix}cell-{cell_name}.py", text, outputs, edges)

    def _resolve(self, name: str) -> str:
        """Make a file's path absolute here: the catalog does not know the kernel's folder."""
        is_file = not name.startswith(self._prefix) and ("/" in name or stem(name) != name)
        return canonical_uri(name) if is_file else name

    def _content(self, frame: Any) -> Content:
        """Analyse a dataframe. If it is too large or cannot be read, record only its columns."""
        rows, columns = frame.shape
        settings = effective_settings(self.client)
        if rows * columns <= MAX_PROFILED_CELLS:
            with suppress(GroundError):
                return analyse(open_table(frame), settings)
        return declared_content([Declared(name) for name in dict.fromkeys(_columns(frame))])


def _is_frame(name: str, value: object) -> bool:
    kind = type(value).__module__.partition(".")[0], type(value).__name__
    return kind in FRAME_TYPES and not name.startswith("_")


def _columns(frame: Any) -> list[str]:
    """Arrow's `columns` are the data, and pandas' index may hold the keys of a grouping."""
    if hasattr(type(frame), "column_names"):
        return list(frame.column_names)
    keys = frame.index.names if hasattr(type(frame), "index") else ()
    return [str(name) for name in (*keys, *frame.columns) if name is not None]


def load_ipython_extension(shell: Any) -> None:
    """Record to the default catalog, or to the one that GROUND_CATALOG names."""
    shell.ground_recorder = recorder = Recorder(shell.user_ns, connect())
    shell.events.register("post_run_cell", recorder.after_cell)


def unload_ipython_extension(shell: Any) -> None:
    recorder: Recorder = shell.ground_recorder
    shell.events.unregister("post_run_cell", recorder.after_cell)
    recorder.client.connection.close()
