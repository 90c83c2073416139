"""Copies a call's inputs when the call is made, so that the caller may change them at once."""

import copy
from typing import Any

import torch

from infill._pytorch.tensors import is_dense


def copy_like(tensor: torch.Tensor, layout: torch.Tensor, gpu: torch.device) -> torch.Tensor:
    """Copies `tensor` to the GPU on the current stream, with the strides of `layout`."""
    result = torch.empty_like(layout, device=gpu)
    if tensor.is_cpu:
        # Stage the data in new pinned memory. A copy from pageable memory would wait for the
        # stream, and a copy from the caller's own pinned memory would read whatever is there later.
        tensor = torch.empty_like(result, device="cpu", pin_memory=True).copy_(tensor)
    return result.copy_(tensor, non_blocking=True)


def is_laid_out_like(tensor: torch.Tensor, layout: torch.Tensor) -> bool:
    """Returns whether copying the bytes of `tensor` into `layout` would preserve its values."""
    return (
        tensor.device == layout.device
        and tensor.stride() == layout.stride()
        and not (tensor.is_conj() or tensor.is_neg())
    )


def prepare_tensors(
    tensors: list[torch.Tensor], gpu: torch.device, *, uploads: bool, borrows: bool
) -> list[torch.Tensor]:
    """Returns the tensors to pass to the module: copies, or the originals if `borrows` is set.

    With `uploads`, host tensors go to the GPU. A tensor that appears twice is copied only once.
    """

    def prepare(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_cpu and uploads:
            return copy_like(tensor, tensor, gpu) if is_dense(tensor) else tensor.to(gpu)
        return tensor if borrows else tensor.clone()

    prepared = {key: prepare(tensor) for key, tensor in {id(t): t for t in tensors}.items()}
    return [prepared[id(tensor)] for tensor in tensors]


def is_buffer(leaf: Any) -> bool:
    """Returns whether `leaf` is plain data, such as a NumPy array, that a call can copy."""
    return isinstance(leaf, bytearray | set) or hasattr(type(leaf), "__array_interface__")


def copy_if_buffer(leaf: Any) -> Any:
    """Copies `leaf` if it is a buffer. Other objects are shared, since they may hold state."""
    return copy.copy(leaf) if is_buffer(leaf) else leaf
