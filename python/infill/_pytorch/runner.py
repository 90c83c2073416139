"""Calls a module in the same way, whether for a graph or for a closure."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from infill._pytorch.account import Account
from infill._pytorch.tensors import Call
from infill.tenant import Tenant


@contextlib.contextmanager
def without_gradients() -> Iterator[None]:
    """Also leaves the caller's inference mode, whose tensors could not be changed outside it."""
    with torch.inference_mode(False), torch.no_grad():
        yield


class Runner:
    """A module, its tenant's memory, and what its runs have shown of it."""

    def __init__(self, tenant: Tenant, module: Callable[..., Any]) -> None:
        self.tenant = tenant
        self.module = module
        self.gpu = torch.device("cuda", tenant.gpu)
        self.account = Account(tenant)
        self.borrows_inputs = False
        self.uploads = True
        """Whether host tensors among its arguments are moved to the GPU."""
        self.changes_inputs = False
        self.is_repeatable = False
        """Whether its examples changed no state, so that a call that failed may run again."""
        # Autocast belongs to a thread, and closures run on another than the one that captures.
        self._autocasts = torch.is_autocast_enabled("cuda")
        self._autocast_type = torch.get_autocast_dtype("cuda")

    @contextlib.contextmanager
    def on(self, stream: int) -> Iterator[torch.cuda.Stream]:
        """Inside, this thread's work goes to that stream."""
        external = torch.cuda.ExternalStream(stream, self.gpu)
        with torch.cuda.device(self.gpu), torch.cuda.stream(external), without_gradients():
            yield external

    def run(self, call: Call, tensors: Sequence[torch.Tensor]) -> Any:
        """Calls the module, with `tensors` in the place of the call's own."""
        args, kwargs = call.with_tensors(tensors)
        # A graph that read casts from autocast's cache would miss later updates of the weights.
        torch.clear_autocast_cache()
        with (
            torch.autocast("cuda", self._autocast_type, self._autocasts, cache_enabled=False),
            # On autograd's own thread, a backward pass would allocate outside the tenant's pools.
            torch.autograd.set_multithreading_enabled(False),
        ):
            return self.module(*args, **kwargs)
