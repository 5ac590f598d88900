import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from support import DEMO_PHOTO, write_shapes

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


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("shapes"), 24)


@pytest.fixture(scope="session")
def unseen(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("unseen"), 12, seed=1)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working folder with a small data set, `data`, and one photo in `photos`."""
    write_shapes(tmp_path / "data", 4, names=("cat", "dog"))
    (tmp_path / "photos").mkdir()
    shutil.copy(DEMO_PHOTO, tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. While it is open, no other event loop can run."""
    from playwright.sync_api import sync_playwright

    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def page(browser):
    """A page that notes each request in `page.asked`, and lets out only those to this machine."""
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    page.asked = []
    page.on("request", lambda request: page.asked.append(request.url))
    page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
    yield page
    page.close()


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("BOXWRIGHT_CACHE", str(folder))
    monkeypatch.setenv("BOXWRIGHT_MIRROR", (folder / "no-mirror").as_uri())
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
