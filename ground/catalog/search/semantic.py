"""Search by meaning, which is off unless the settings name a model."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from xxhash import xxh3_64_hexdigest

from ground.catalog.search.hits import folder_of
from ground.model.search import Hit, IndexDocument
from ground.model.search_terms import words
from ground.model.settings import Settings
from ground.model.words import base_name
from ground.storage.ports import Index

Model = Path | str  # a folder, or a name on the Hugging Face Hub


@dataclass(frozen=True, slots=True)
class SearchSettings:
    """[search]: the sentence-embedding `model`, as a folder or a name on the Hugging Face Hub."""

    model: str = ""


def model_of(settings: Settings) -> Model | None:
    """The model that the settings name, which is not loaded yet."""
    if "search" not in settings.values:
        return None
    name = settings.section("search", SearchSettings).model
    folder = settings.folder / Path(name).expanduser()
    is_folder = name.startswith((".", "/", "~")) or folder.is_dir()
    return (folder if is_folder else name) if name else None


def index_variant(settings: Settings) -> str:
    """Each model has an index of its own, so vectors from two are never compared."""
    name = settings.section("search", SearchSettings).model if model_of(settings) else ""
    return name and f"-{xxh3_64_hexdigest(name.encode())[:8]}"


def embed(model: Model, text: str) -> bytes:
    from ground.catalog.search.embedding import load_model

    return load_model(model).embed(text)


def with_vectors(index: Index, settings: Settings) -> Index:
    """The index, made to embed each document if the settings name a model."""
    model = model_of(settings)
    return cast(Index, _EmbeddingIndex(index, model)) if model else index


@dataclass(frozen=True)
class _EmbeddingIndex:
    index: Index
    model: Model

    def update(
        self, documents: Sequence[IndexDocument], gone: Collection[str], position: int, last: bool
    ) -> None:
        embedded = [replace(d, vector=embed(self.model, _sentence(d.hit))) for d in documents]
        self.index.update(embedded, gone, position, last)

    @contextmanager
    def rebuild(self) -> Iterator["_EmbeddingIndex"]:
        with self.index.rebuild() as fresh:
            yield replace(self, index=fresh)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.index, name)


def _sentence(hit: Hit) -> str:
    """What is embedded. It has no data values, which may have to be masked later."""
    folder, name, *columns = (
        " ".join(words(text))
        for text in (folder_of(hit).rpartition("/")[2], base_name(hit.name), *hit.columns)
    )
    return f"{folder} {name}: {hit.description or ''} {', '.join(columns)}"
