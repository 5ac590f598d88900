import json
import shutil
import socket
import subprocess
import sys

import httpx
import pytest
from support import DEMO_PHOTO

import boxwright
from boxwright.core.model_folder import EMBEDDED

NAME = "<img src=x onerror=alert(1)>"
PHOTO = DEMO_PHOTO.read_bytes()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    model = shutil.copytree(EMBEDDED, tmp_path_factory.mktemp("served") / "model")
    info = (model / "model.json").read_text()
    (model / "model.json").write_text(info.replace('"cat"', json.dumps(NAME)))
    options = ["--model", model, "--port", "0", "--max-megabytes", "1", "--queue", "2"]
    command = [sys.executable, "-m", "boxwright", "serve", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        url = process.stderr.readline().split()[-1]
        assert url.startswith("http://127.0.0.1:")
        with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
            yield client
        process.terminate()
        assert "Traceback" not in process.stderr.read()


def test_raw_and_form_uploads_answer_as_detect_does(server):
    (wanted,) = boxwright.load()(DEMO_PHOTO).to_dict()["detections"]
    raw, form = (
        server.post("/detect", content=PHOTO),
        server.post("/detect", files={"any": ("a.jpg", PHOTO)}),
    )
    assert form.json() == raw.json() | {"image": "a.jpg"}
    (found,) = raw.json()["detections"]
    assert (found["label"], found["box"]) == (NAME, pytest.approx(wanted["box"], abs=0.01))
    assert len(server.post("/detect?score=0", content=PHOTO).json()["detections"]) > 1
    assert server.get("/health").json()["status"] == "ok"
    assert "/detect" in server.get("/openapi.json").json()["paths"]


def test_bad_uploads_get_a_reason(server):
    form = {"content-type": "multipart/form-data; boundary=x"}
    for request, status, words in (
        ({"content": b""}, 400, "empty"),
        ({"json": {"url": str(server.base_url)}}, 400, "not a picture"),
        ({"content": PHOTO[:3000]}, 400, "truncated"),
        ({"content": bytes(2 << 20)}, 413, "1 MB"),
        ({"content": iter([bytes(1 << 20)] * 2)}, 413, "1 MB"),
        ({"files": [("a", PHOTO), ("b", PHOTO)]}, 400, "one file"),
        ({"content": b"nonsense", "headers": form}, 400, ""),
        ({"content": PHOTO, "params": {"score": "nan"}}, 422, "score"),
        ({"content": PHOTO, "params": {"tile": 512}}, 422, "only parameter"),
        ({"files": {"file": PHOTO}, "data": {"score": "0.1"}}, 422, "?score="),
        ({"content": PHOTO, "headers": {"host": "elsewhere.invalid"}}, 400, "host"),
    ):
        reply = server.post("/detect", **request)
        assert reply.status_code == status and words in reply.text


def test_a_full_queue_answers_503_and_recovers(server):
    stalled = [socket.create_connection(("127.0.0.1", server.base_url.port)) for _ in range(2)]
    for connection in stalled:
        connection.sendall(b"POST /detect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n")
        connection.sendall(b"Expect: 100-continue\r\n\r\n")
        assert b" 100 " in connection.recv(100)  # it is in the queue
    assert server.post("/detect", content=PHOTO).status_code == 503
    assert server.get("/health").status_code == 200
    for connection in stalled:
        connection.close()
    assert any(server.post("/detect", content=PHOTO).status_code == 200 for _ in range(100))


def test_the_page_draws_boxes_and_follows_the_threshold(server, page):
    page.goto(str(server.base_url))
    page.wait_for_function("() => document.getElementById('value').textContent")
    page.set_input_files("#file", DEMO_PHOTO)
    assert page.wait_for_selector(".box").inner_text().startswith(NAME)
    assert page.locator("img").count() == 1
    page.fill("#threshold", "0.01")
    assert page.locator(".box").count() > 1
    page.fill("#threshold", "1")
    assert page.inner_text("#status") == "0 objects"
    assert all(str(server.base_url) in url or url.startswith("data:") for url in page.asked)
