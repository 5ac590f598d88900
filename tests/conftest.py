import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SHARED = Path(os.environ.get("BOXWRIGHT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public labelled data, which is not part of the repository."""
    if not SHARED.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"the labelled test data is not at {SHARED}; set BOXWRIGHT_TEST_DATA")
    return SHARED


@pytest.fixture(scope="session")
def photos(shared):
    """Real photos: tall, wide, and nearly square."""
    return [shared / f"voc100/images/2007_{n}.jpg" for n in ("000129", "000032", "000027")]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BOXWRIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("BOXWRIGHT_MIRROR", (tmp_path / "no-mirror").as_uri())
