"""The networks, written once in PyTorch, and their export to a graph."""

import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when timm imports the hub's client
