"""PyTorch's memory pools, charged to a tenant."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator

import torch

from infill import _c, _files
from infill.tenant import Tenant

# Before 2.13, PyTorch takes any use of a pool for a capture. Destroying a pool while some thread
# uses another then aborts the process, and `empty_cache` frees nothing but released pools.
_POOLS_COUNT_AS_CAPTURES = torch.__version__ < "2.13"  # It compares as a version.


@functools.cache
def _allocator() -> torch.cuda.CUDAPluggableAllocator:
    return torch.cuda.CUDAPluggableAllocator(
        str(_files.library()), "infill_routed_allocate", "infill_routed_free"
    )


def _new_pool(gpu: int) -> torch.cuda.MemPool:
    with torch.cuda.device(gpu):
        pool = torch.cuda.MemPool(_allocator().allocator())
    # The extra reference keeps the garbage collector and the exit from destroying it.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(pool))
    return pool


def _release_pool(pool: torch.cuda.MemPool, gpu: int) -> None:
    """Frees the pool's segments that hold no tensor, without waiting for any other thread."""
    if not _POOLS_COUNT_AS_CAPTURES:
        ctypes.pythonapi.Py_DecRef(ctypes.py_object(pool))
        return
    torch._C._cuda_beginAllocateCurrentThreadToPool(gpu, pool.id)
    try:
        torch._C._cuda_releasePool(gpu, pool.id)  # The line above took one reference,
        torch._C._cuda_releasePool(gpu, pool.id)  # and the pool's object has the other.
        # Inside a pool, this spares the program's own cache, whose release waits for the device.
        torch._C._cuda_emptyCache()
    finally:
        torch._C._cuda_endAllocateToPool(gpu, pool.id)


class Pool:
    """PyTorch caches within it as usual, and takes its segments from the tenant's memory.

    One thread at a time may use it.
    """

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self._pool: torch.cuda.MemPool | None = None

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Inside, the tensors that this thread makes come from here."""
        self._pool = self._pool or _new_pool(self._tenant.gpu)
        _c.function("memory_route")(self._tenant._handle)
        try:
            with torch.cuda.use_mem_pool(self._pool, self._tenant.gpu):
                yield
        finally:
            _c.function("memory_route")(None)

    def release(self) -> None:
        """Frees what is cached. None of its work may be under way; its tensors stay valid."""
        if self._pool is not None:
            pool, self._pool = self._pool, None
            _release_pool(pool, self._tenant.gpu)

    def size(self) -> int:
        return sum(map(len, self._segments()))

    def address_test(self) -> Callable[[int], bool]:
        """Returns a test of whether an address is in one of the segments that it has now."""
        segments = self._segments()
        return lambda address: any(address in segment for segment in segments)

    def _segments(self) -> list[range]:
        pool = self._pool
        found = [] if pool is None else pool.snapshot(include_traces=False)
        return [range(s["address"], s["address"] + s["total_size"]) for s in found]
