"""Copies a call's inputs as it is made, so that its caller may change them at once."""

import copy
from typing import Any

import torch

from infill._pytorch.tensors import is_dense


def copy_like(tensor: torch.Tensor, layout: torch.Tensor, gpu: torch.device) -> torch.Tensor:
    """Copies it to the GPU, on the current stream, with the strides of `layout`."""
    result = torch.empty_like(layout, device=gpu)
    if tensor.is_cpu:
        # From ordinary memory the copy would wait for the stream, and from the caller's own pinned
        # memory it would read whatever is there later.
        tensor = torch.empty_like(result, device="cpu", pin_memory=True).copy_(tensor)
    return result.copy_(tensor, non_blocking=True)


def is_laid_out_like(tensor: torch.Tensor, layout: torch.Tensor) -> bool:
    """Returns whether a copy of its bytes gives `layout` its values."""
    return (
        tensor.device == layout.device
        and tensor.stride() == layout.stride()
        and not (tensor.is_conj() or tensor.is_neg())
    )


def take_tensor(
    tensor: torch.Tensor, gpu: torch.device, *, uploads: bool, borrows: bool
) -> torch.Tensor:
    """Returns the tensor that a closure gives the module in the place of the caller's."""
    if tensor.is_cpu and uploads and is_dense(tensor):
        return copy_like(tensor, tensor, gpu)
    return tensor if borrows else tensor.clone()


def take_object(leaf: Any) -> Any:
    """Copies a buffer such as a NumPy array. Any other object is the module's to keep state in."""
    is_buffer = isinstance(leaf, bytearray | set) or hasattr(type(leaf), "__array_interface__")
    return copy.copy(leaf) if is_buffer else leaf
