"""Weights that depend only on a variable's name and shape, so that none need be stored."""

import zlib

import numpy as np


def seeded_variable(name, shape):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    layer, _, kind = name.rpartition("/")
    if kind in ("gamma", "moving_variance"):
        residual = kind == "gamma" and any(end in layer for end in ("conv3/", "project", "_3_bn"))
        values = rng.uniform(0.8, 1.2, shape) * (0.3 if residual else 1)
    elif len(shape) == 1:
        values = rng.normal(0, 0.1, shape)
    else:
        inputs = np.prod(shape[:2] if "depthwise" in kind else shape[:-1])
        gain = 0.01 if shape[0] == 7 else 0.7 if layer.endswith(("Predictor", "_dense")) else 1.4
        values = rng.standard_normal(shape, np.float32) * gain / np.sqrt(inputs)
    return values.astype(np.float32)
