"""Timing contenders in turn, so that a busy moment costs them all alike."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))  # for the seeded peers

_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def race(contenders, rounds, repeats=1):
    """Median seconds of each named function. Its first call in each round only warms up."""
    times = {name: [] for name in contenders}
    for number in range(rounds):
        for name, function in contenders.items():
            if number == 0 or repeats > 1:
                function()
            for _ in range(repeats):
                began = time.perf_counter()
                function()
                times[name].append(time.perf_counter() - began)
    return {name: median(values) for name, values in times.items()}


def report(title, seconds):
    """The first contender is ours."""
    ours = next(iter(seconds.values()))
    print(f"\n{title}")
    for name, value in seconds.items():
        print(f"  {name:44} {1000 * value:9.1f} ms  {value / ours:6.2f}×")


def command(*arguments):
    return lambda: subprocess.run(list(map(str, arguments)), check=True, capture_output=True)


def peak_megabytes(*arguments):
    """Through a small parent, since a child's peak starts at its parent's size. Linux only."""
    done = command(sys.executable, "-c", _PEAK, *arguments)()
    return int(done.stdout) / 1024
