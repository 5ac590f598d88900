"""16 clients on loopback for a minute, beside the rate of `stream` in one process. Linux only.

python benchmarks/serve.py
"""

import http.client
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import BOXWRIGHT, photos, race, row, table

import boxwright

CLIENTS, SECONDS = 16, 60

with tempfile.TemporaryDirectory() as scratch:
    photo = photos(Path(scratch, "photos"), (640, 480), 1)[0].read_bytes()
detector = boxwright.load()
own_rate = 600 / race({"": lambda: list(detector.stream([photo] * 600))}, rounds=2)[""]

with subprocess.Popen([BOXWRIGHT, "serve", "--port", "0"], stderr=subprocess.PIPE) as server:
    port, end = int(server.stderr.readline().rpartition(b":")[2]), time.monotonic() + SECONDS

    def client(_):
        connection, statuses = http.client.HTTPConnection("127.0.0.1", port), []
        while time.monotonic() < end:
            connection.request("POST", "/detect", photo)
            (reply := connection.getresponse()).read()
            statuses.append(reply.status)
        return statuses

    with ThreadPoolExecutor(CLIENTS) as pool:
        results, sizes = pool.map(client, range(CLIENTS)), []
        for _ in range(5):
            time.sleep(SECONDS / 5)
            status = Path(f"/proc/{server.pid}/status").read_text()
            sizes.append(int(re.search(r"VmRSS:\s+(\d+)", status)[1]) // 1024)
        statuses = [status for result in results for status in result]
    server.terminate()

rate, errors = len(statuses) / SECONDS, sum(status != 200 for status in statuses)
table("Served", "In one process", "Share", "Errors", "Memory every 12 s, MB")
row(
    f"{rate:.0f} a second",
    f"{own_rate:.0f} a second",
    f"**{rate / own_rate:.0%}**",
    errors,
    ", ".join(map(str, sizes)),
)
