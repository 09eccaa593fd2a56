"""The nearest vectors, by comparing with all of them in memory. This imports NumPy."""

import threading

import numpy as np
from pyroaring import BitMap

from ground.model.codec import encode
from ground.storage.embedded.database import SqliteDatabase

NEWER = "SELECT number, slot, vector FROM vectors WHERE number > ? ORDER BY number"
IDS = "SELECT slot, id FROM slots WHERE slot IN (SELECT value FROM json_each(?)) ORDER BY place"
FEW = 1000  # slots; copying this many rows is quicker than comparing with every row


class Vectors:
    """A matrix with a row for each slot. It reads only what has been written since it last did."""

    def __init__(self) -> None:
        self._matrix = np.zeros((0, 0), np.float32)
        self._number = 0
        self._lock = threading.Lock()

    def nearest(
        self, db: SqliteDatabase, vector: bytes, allowed: BitMap, limit: int
    ) -> list[tuple[str, float]]:
        matrix = self._current(db)
        slots = np.frombuffer(allowed.to_array(), np.uint32)
        if not len(slots := slots[slots < len(matrix)]):
            return []
        [query] = _unit_rows([vector])
        cosines = matrix[slots] @ query if len(slots) < FEW else (matrix @ query)[slots]
        best = np.argpartition(-cosines, min(limit, len(slots)) - 1)[:limit]
        found = dict(zip(slots[best].tolist(), cosines[best].tolist(), strict=True))
        rows = db.rows(IDS, encode(list(found)).decode())
        return sorted(((id, found[slot]) for slot, id in rows), key=lambda pair: -pair[1])

    def _current(self, db: SqliteDatabase) -> "np.typing.NDArray[np.float32]":
        with self._lock:
            if rows := db.rows(NEWER, self._number):
                numbers, slots, vectors = zip(*rows, strict=True)
                if max(slots) >= len(old := self._matrix):
                    self._matrix = np.zeros((max(slots) * 9 // 8 + 1, len(vectors[0])), np.float32)
                    self._matrix[: len(old), : old.shape[1]] = old
                self._matrix[list(slots)] = _unit_rows(list(vectors))
                self._number = numbers[-1]
            return self._matrix


def _unit_rows(vectors: list[bytes]) -> "np.typing.NDArray[np.float32]":
    rows = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows
