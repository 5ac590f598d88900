"""torchvision's detectors with seeded weights that give varied detections."""

import torch
import torchvision
from torch import nn
from torchvision.ops import FrozenBatchNorm2d

from boxwright.core.images import read_pixels

# The largest output wanted of each predictor, by a part of its name.
PEAKS = {"cls_": 4.0, "classification_head": 6.0, "rpn.head.bbox_pred": 1.0, "bbox_pred": 4.0}


def as_tensor(picture):
    return torch.tensor(read_pixels(picture)).permute(2, 0, 1) / 255


@torch.no_grad()
def seeded(arch, photos, classes=5, **options):
    """Layers are scaled on the photos, since untrained ones let the signal fade or explode."""
    torch.manual_seed(0)
    builder = getattr(torchvision.models.detection, arch)
    model = builder(weights=None, weights_backbone=None, num_classes=classes, **options).eval()
    done = set()

    def fit_norm(norm, inputs):
        if norm not in done:
            done.add(norm)
            norm.running_mean.copy_(inputs[0].mean((0, 2, 3)) * 0.5)
            norm.running_var.copy_(inputs[0].square().mean() * torch.rand(norm.num_features).add(1))
            norm.weight.uniform_(0.6, 1.2)
            norm.bias.normal_(0, 0.2)

    def fit_layer(peak):
        def hook(layer, inputs):
            if layer not in done:
                done.add(layer)
                layer.weight.normal_()
                layer.bias.zero_()
                outputs = layer.forward(*inputs).transpose(0, 1).flatten(1)
                scale = peak / outputs.abs().max() if peak else 1 / outputs.std()
                layer.weight.mul_(scale)
                layer.bias.normal_(0, 0.1).sub_(scale * outputs.mean(dim=1) * 0.7)

        return hook

    hooks = []
    for name, module in model.named_modules():
        if isinstance(module, nn.BatchNorm2d):
            hooks.append(module.register_forward_pre_hook(fit_norm))
        elif isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None:
            peak = next((peak for part, peak in PEAKS.items() if part in name), None)
            hooks.append(module.register_forward_pre_hook(fit_layer(peak)))
    model([as_tensor(photo) for photo in photos])
    for hook in hooks:
        hook.remove()
    return model


def freeze_norms(module, eps):
    """As the builders do for trained weights."""
    for name, child in module.named_children():
        if isinstance(child, nn.BatchNorm2d):
            frozen = FrozenBatchNorm2d(child.num_features, eps)
            frozen.load_state_dict(child.state_dict())
            setattr(module, name, frozen)
        else:
            freeze_norms(child, eps)
