"""The network that is trained computes what the exported one does."""

import copy

import pytest
import torch
from torch import nn

from boxwright.core.presets import preset
from boxwright.core.spec_edits import override, resized
from boxwright.networks.build import build_network
from boxwright.training.freezing import FoldedConv, freeze


def assert_same_after_training(network, spec):
    """Norms begin by changing nothing, which hides a wrong fold until their weights move."""
    live = copy.deepcopy(network)
    pairs = list(zip(network.modules(), live.modules(), strict=True))
    freeze(live, spec)
    with torch.no_grad():
        for norm, twin in pairs:
            if isinstance(norm, nn.BatchNorm2d):
                twin.weight.copy_(norm.weight.uniform_(0.5, 1.5))
                twin.bias.copy_(norm.bias.uniform_(-1, 1))
        image = torch.randn(1, 3, *spec.input.size)
        maps = zip(network.eval().extractor(image), live.eval().extractor(image), strict=True)
        for exported, trained in maps:
            assert (trained - exported).norm() < 1e-3 * exported.norm()
    return sum(isinstance(layer, FoldedConv) for layer in live.modules())


@pytest.mark.parametrize("name", ["maxvit_rmlp_pico_rw_256", "coatnet_pico_rw_224", "resnet10t"])
def test_folding_keeps_a_timm_networks_features(name):
    torch.manual_seed(0)
    spec = preset(f"ssd:{name}")
    spec = resized(spec, {"256": 256, "224": 224}.get(name[-3:], 64))
    assert assert_same_after_training(build_network(spec, 2), spec) > 5


class Block(nn.Module):
    def __init__(self, wiring):
        super().__init__()
        self.conv, self.norm, self.wiring = nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3), wiring

    def forward(self, x):
        return self.wiring(x, self.conv, self.norm)


WIRINGS = {
    "shortcut": lambda x, conv, norm: norm(y := conv(x)) + y,
    "joined": lambda x, conv, norm: torch.cat([y := conv(x), norm(y)], 1)[:, 1:4],
    "activation in place": lambda x, conv, norm: norm(conv(x).relu_()),
    "convolution used twice": lambda x, conv, norm: conv(norm(conv(x))),
    "norm used twice": lambda x, conv, norm: norm(conv(norm(x))),
    "settings read": lambda x, conv, norm: norm(conv(x)) / conv.out_channels,
}


@pytest.mark.parametrize("wiring", WIRINGS)
def test_a_pair_that_is_not_a_plain_chain_is_left_alone(wiring):
    torch.manual_seed(0)
    spec = override(resized(preset("ssd:resnet10t"), 64), {"training": {"frozen_norm": True}}, "")
    network = build_network(spec, 2)
    network.extractor.body = nn.Sequential(Block(WIRINGS[wiring]), network.extractor.body)
    assert_same_after_training(network, spec)
