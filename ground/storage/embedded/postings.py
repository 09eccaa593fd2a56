"""The lists of hashes of an embedded index, as segments on disk.

An update writes an immutable segment, then replaces a manifest that names the live segments and
the items retired from each. Readers map segments into memory and take no lock.
"""

import os
import uuid
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from ground.atomic_write import atomic_write, durable_write
from ground.storage.ports import Overlap
from ground.storage.segment import Entry, Segment, overlaps_in

Manifest = dict[str, list[int]]  # from a segment's file to the positions of its retired items

MANIFEST = "manifest.json"
# Eight segments of a size become one: each hash is rewritten few times, and few files are read.
FAN_IN = 8
# A segment with this many hashes is merged no further, which bounds the memory of a merge.
FULL = FAN_IN**7 // 2


class Postings:
    """Each item's lists of hashes, numbered by slot. A list holds no hash twice.

    Any number of processes may read. The caller lets one write at a time.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._opened: dict[str, Segment] = {}

    def update(self, entries: Mapping[str, Entry], gone: Collection[str] = ()) -> None:
        """Remove some items and put others in place, all at once or not at all."""
        self._folder.mkdir(parents=True, exist_ok=True)
        manifest, segments = self._snapshot()
        for name, segment in segments.items():
            manifest[name] = sorted({*manifest[name], *segment.positions([*entries, *gone])})
        live = dict(entries)
        for name in _due_for_merging(manifest, segments):
            live |= segments[name].entries(manifest.pop(name))
        if live:
            name = f"{uuid.uuid4().hex}.segment"
            with durable_write(self._folder / name) as file:
                Segment.build(live).save(file)
            manifest[name] = []
        self._publish(manifest)

    def overlaps(self, queries: Sequence[bytes], limit: int) -> list[list[Overlap]]:
        """For each query, the `limit` lists that share most hashes with it, by name on a tie."""
        manifest, segments = self._snapshot()
        return overlaps_in([(segments[name], manifest[name]) for name in segments], queries, limit)

    def _snapshot(self) -> tuple[Manifest, dict[str, Segment]]:
        manifest, opened = self._manifest(), self._opened
        try:
            segments = {
                name: opened.get(name) or Segment.open(self._folder / name) for name in manifest
            }
        except FileNotFoundError:
            if self._manifest() == manifest:
                raise
            return self._snapshot()  # a writer merged the segment away just now
        self._opened = segments
        return manifest, segments

    def _manifest(self) -> Manifest:
        try:
            return msgspec.json.decode((self._folder / MANIFEST).read_bytes(), type=Manifest)
        except FileNotFoundError:
            return {}

    def _publish(self, manifest: Manifest) -> None:
        with atomic_write(self._folder / MANIFEST) as file:
            file.write(msgspec.json.encode(manifest))
        with suppress(PermissionError):  # Windows neither opens a folder nor deletes a mapped file
            _sync_folder(self._folder)
            for path in self._folder.glob("*.segment"):
                if path.name not in manifest:
                    path.unlink()


def _due_for_merging(manifest: Manifest, segments: Mapping[str, Segment]) -> list[str]:
    """The smallest tier of segments that has filled up, or else those that are half retired."""
    tiers = defaultdict(list)
    for name, segment in segments.items():
        if len(segment.hashes) < FULL:
            tiers[len(segment.hashes).bit_length() // (FAN_IN.bit_length() - 1)].append(name)
    for _, names in sorted(tiers.items()):
        if len(names) >= FAN_IN:
            return names
    stale = [name for name in segments if 2 * len(manifest[name]) >= len(segments[name].items)]
    return stale[:FAN_IN]


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
