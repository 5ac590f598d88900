"""Draw docs/recall.svg from the files that `boxwright eval --proposals P --json` wrote.

python benchmarks/recall_plot.py "Edge Boxes=edgeboxes.json" "RPN=rpn.json" ...
"""

import json
import math
import sys
from pathlib import Path

COLOURS = ("#6b7280", "#d97706", "#2563eb", "#059669")


def place(count, recall):
    return 55 + 450 * math.log(count, 2000), 290 - 270 * recall


def text(x, y, words, anchor="middle", colour="#444"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


parts = [text(280, 328, "proposals for each picture"), text(55, 12, "recall at IoU 0.7", "start")]
for count in (1, 10, 100, 1000):
    x, y = place(count, 0)
    parts += [f'<path d="M{x:.0f} 20V290" stroke="#ddd"/>', text(x, y + 17, count)]
for tenth in range(0, 11, 2):
    x, y = place(1, tenth / 10)
    parts += [f'<path d="M55 {y:.0f}H505" stroke="#ddd"/>', text(x - 8, y + 4, tenth / 10, "end")]
for number, (argument, colour) in enumerate(zip(sys.argv[1:], COLOURS, strict=False)):
    name, _, file = argument.partition("=")
    recall = json.loads(Path(file).read_text())["recall"]["0.7"]
    points = " ".join("{:.1f},{:.1f}".format(*place(int(n), value)) for n, value in recall.items())
    parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>')
    parts.append(text(495, 278 - 18 * number, name, "end", colour))
Path(__file__).parents[1].joinpath("docs", "recall.svg").write_text(
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 520 336" width="520" '
    'font-family="sans-serif" font-size="13">\n<rect width="520" height="336" fill="#fff"/>\n'
    + "\n".join(parts)
    + "\n</svg>\n"
)
