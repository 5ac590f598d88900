"""The region proposal network: a dense head whose only class is "object"."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from boxwright.core.specs import OutputSpec, RpnSpec
from boxwright.networks.heads import Dense, Layout, build_head, predict
from boxwright.networks.necks import Features
from boxwright.networks.parts.coder import build_coder
from boxwright.networks.parts.losses import Target, build_loss
from boxwright.networks.parts.nms import Limits, suppress, top


class Proposals(NamedTuple):
    boxes: Tensor
    objectness: Tensor


class Rpn(nn.Module):
    def __init__(self, spec: RpnSpec, channels: Sequence[int], deepest: int) -> None:
        super().__init__()
        self.spec = spec
        self._output = OutputSpec(clip_after_nms=spec.clip_after_nms)
        self.coder = build_coder(spec.coder)
        self.loss = build_loss(spec.loss, self.coder)
        layout = Layout(
            channels, deepest, spec.anchors, 1, self.loss.has_background, self.coder.size
        )
        self.head = build_head(spec.head, layout)

    def forward(self, features: Features) -> list[Dense]:
        return predict(self.head, features, self.spec.anchors)

    def losses(self, levels: Sequence[Dense], targets: Sequence[Target]) -> dict[str, Tensor]:
        objects = [target._replace(classes=torch.zeros_like(target.classes)) for target in targets]
        return self.loss(*Dense.joined(levels), objects)

    @torch.no_grad()  # joint training is the approximate kind: no gradient reaches the coordinates
    def propose(
        self, levels: Sequence[Dense], index: int, image: Tensor, count: Tensor
    ) -> Proposals:
        """The best `count` boxes in picture `index` of the batch, which is as large as `image`."""
        spec = self.spec
        candidates = spec.training_candidates if self.training else spec.candidates
        floor, iou = (torch.tensor([float(v)]).to(image) for v in (spec.score_floor, spec.nms_iou))
        kept = []
        for codes, logits, anchors in levels if spec.per_map else [Dense.joined(levels)]:
            scores, best = top(self.loss.scores(logits[index])[:, 0], candidates)
            boxes = self.coder.decode(codes[index][best], anchors[best])
            limits = Limits(floor, iou, count)
            kept.append(suppress(boxes, scores[None], limits, image, self._output, spec.min_size))
        boxes, scores = torch.cat([k.boxes for k in kept]), torch.cat([k.scores for k in kept])
        order = scores.argsort(descending=True)[: count[0]]
        return Proposals(boxes[order], scores[order])
