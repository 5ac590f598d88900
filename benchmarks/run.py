"""Run the benchmarks in turn, and write their tables into docs/performance.md.

python benchmarks/run.py [NAME...]

One that fails, for want of a peer or of data, leaves its table as it was.
"""

import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"

failed = []
for name in sys.argv[1:] or re.findall(r"<!-- (\w+) -->", PAGE.read_text("utf-8")):
    print(f"\n{name}", flush=True)
    script = Path(__file__).with_name(f"{name}.py")
    done = subprocess.run([sys.executable, script], stdout=subprocess.PIPE, encoding="utf-8")
    rows = "".join(line for line in done.stdout.splitlines(keepends=True) if line.startswith("|"))
    print(rows, flush=True)
    if done.returncode:
        failed.append(name)
        continue
    before, start, rest = PAGE.read_text("utf-8").partition(f"<!-- {name} -->\n")
    PAGE.write_text(before + start + rows + rest[rest.index("<!-- / -->") :], "utf-8")
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
