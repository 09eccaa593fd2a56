"""Error handling and buffering for crawlers that read through another library's driver."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ground.model.credentials import without_secrets
from ground.model.errors import GroundError, Unavailable

if TYPE_CHECKING:
    import pyarrow as pa

    from ground.tables import Table

MAX_CAUSE_CHARACTERS = 300


@contextmanager
def wrap_driver_errors(what: str, secrets: Iterable[object] = ()) -> Iterator[None]:
    """Raise a driver's error as Unavailable, with no credential in its message."""
    try:
        yield
    except GroundError:
        raise
    except Exception as error:
        # SQLAlchemy adds the statement and its values to the driver's own message.
        cause = str(getattr(error, "orig", None) or error) or type(error).__name__
        for secret in filter(None, secrets):
            cause = cause.replace(str(secret), "***")
        cause = " ".join(without_secrets(cause).split())[:MAX_CAUSE_CHARACTERS].rstrip(".")
        raise Unavailable(f"Cannot read {without_secrets(what)}: {cause}.") from None


@contextmanager
def spooled_table(schema: "pa.Schema", batches: Iterable["pa.RecordBatch"]) -> Iterator["Table"]:
    """Rows kept in a private temporary file, since the analysis may read them twice.

    The source is queried once, and both passes see the same rows in the same order.
    """
    import pyarrow as pa

    from ground.tables import open_table

    with tempfile.TemporaryDirectory(prefix="ground-") as folder:
        path = Path(folder) / "rows.arrows"
        with pa.ipc.new_stream(str(path), schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        yield open_table(path)
