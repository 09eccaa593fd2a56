import pytest

import ground
from tests.crawling.shops import mariadb, postgresql, shop  # noqa: F401


@pytest.fixture
def configured(tmp_path):
    """Opens the embedded catalog under these settings."""

    def connect(settings):
        (tmp_path / "catalog").mkdir(exist_ok=True)
        (tmp_path / "catalog" / "ground.toml").write_text(settings)
        return ground.connect(tmp_path / "catalog")

    return connect


@pytest.fixture
def write(lake):
    """Writes files into the lake, by path."""

    def write_files(files):
        for path, content in files.items():
            (lake / path).parent.mkdir(parents=True, exist_ok=True)
            (lake / path).write_bytes(content if isinstance(content, bytes) else content.encode())

    return write_files
