"""The precision of a training step, and detours around torch's slow CPU kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def has_bfloat16(device: torch.device | None = None) -> bool:
    """Whether the processor multiplies in bfloat16. Where that is emulated, it is slower."""
    if device is not None and device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


class FastKernels(TorchFunctionMode):
    """Within it, any extractor's layers give the same results by quicker routes."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if function is Tensor.mean and args[1:] == ((2, 3),):
            # The gradient of a mean is laid out channels first, which slows all that it reaches.
            maps = args[0]
            return maps.sum((2, 3), **kwargs) / (maps.shape[2] * maps.shape[3])
        if function is functional.adaptive_avg_pool2d and args[1:] == (1,):
            return self.__torch_function__(Tensor.mean, types, (args[0], (2, 3)), {"keepdim": True})
        if function is torch.conv2d and len(args) == 7 and _slow_in_bfloat16(*args):
            with torch.autocast("cpu", enabled=False):
                return function(args[0].float(), *args[1:]).to(args[0].dtype)
        if function is torch.conv2d and len(args) == 7 and _slow_in_float32(*args):
            # On one thread, torch leaves oneDNN for a slower 1×1 kernel unless there is a dilation,
            # which at this size changes nothing.
            args = (*args[:5], (2, 2), args[6])
        return function(*args, **kwargs)


def _slow_in_float32(maps: Tensor, kernel: Tensor, *_: object) -> bool:
    alone = torch.get_num_threads() == 1 and not torch.is_autocast_enabled("cpu")
    return alone and kernel.shape[2:] == (1, 1)


def _slow_in_bfloat16(
    maps: Tensor, kernel: Tensor, bias: object, stride: Sequence[int], *_: object
) -> bool:
    """Two gradients of a depthwise convolution take 5 to 70 times as long as in float32."""
    if maps.dtype != torch.bfloat16 or kernel.shape[1] != 1:
        return False
    return (maps.requires_grad and stride[0] > 1) or (kernel.requires_grad and kernel.shape[3] > 3)
