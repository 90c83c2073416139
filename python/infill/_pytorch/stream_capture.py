"""Captures a stream into a CUDA graph by calling the driver directly.

PyTorch's `CUDAGraph` adds only a memory pool and support for random numbers. infill has its own
pool, and `CUDAGraph` has costs: in 2.11 no other thread can draw random numbers during a capture,
and after a failed capture the process may abort at exit. PyTorch and its libraries detect both
kinds of capture in the same way.
"""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator

import torch

from infill.errors import CudaError

# This is CU_STREAM_CAPTURE_MODE_RELAXED. In any other mode, PyTorch's allocator would invalidate
# the capture by polling the events of other streams.
_RELAXED = 2
_INVALIDATED = 901  # CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
_UNJOINED = 904  # CUDA_ERROR_STREAM_CAPTURE_UNJOINED


class CaptureFailed(Exception):
    """A stream capture failed. The message is the first line of the cause."""

    def __init__(self, cause: str, *, by_another_thread: bool) -> None:
        super().__init__(cause.partition("\n")[0])
        self.by_another_thread = by_another_thread


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _cuda_error(function: str, status: int) -> CudaError:
    error = CudaError(f"{function} failed with CUDA error {status}")
    error.code = status
    return error


@contextlib.contextmanager
def captured(stream: int, enqueue: Callable[[], None]) -> Iterator[int]:
    """Yields the `cudaGraph_t` of what `enqueue` puts on the stream, and destroys it afterwards.

    Raises `CaptureFailed` if the capture is invalidated or left unjoined, or if `enqueue` raises a
    `RuntimeError` other than running out of memory. The stream's context must be current.
    """
    handle, graph = ctypes.c_void_p(stream), ctypes.c_void_p()
    if status := _driver().cuStreamBeginCapture_v2(handle, _RELAXED):
        raise _cuda_error("cuStreamBeginCapture", status)
    cause = None
    try:
        try:
            enqueue()
        except torch.cuda.OutOfMemoryError:
            raise
        except RuntimeError as error:
            cause = str(error)
        finally:
            status = _driver().cuStreamEndCapture(handle, ctypes.byref(graph))
        if status == _UNJOINED:
            cause = cause or "it forks a stream that it does not join again"
        if cause is not None or status == _INVALIDATED:
            # Only the call that invalidates a capture fails with "not permitted". Without that
            # message, another thread must have invalidated it.
            is_own = status != _INVALIDATED or "not permitted" in (cause or "")
            raise CaptureFailed(cause or "it was invalidated", by_another_thread=not is_own)
        if status != 0:
            raise _cuda_error("cuStreamEndCapture", status)
        yield graph.value or 0
    finally:
        if graph:
            _driver().cuGraphDestroy(graph)
