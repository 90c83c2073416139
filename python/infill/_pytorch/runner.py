"""Calls a module in the same way, whether for a graph or for a closure."""

import contextlib
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from infill._pytorch.model_memory import ModelMemory
from infill._pytorch.tensors import Call, Tree
from infill.tenant import Tenant


@contextlib.contextmanager
def without_gradients() -> Iterator[None]:
    """Also leaves the caller's inference mode, whose tensors could not be changed outside it."""
    with torch.inference_mode(False), torch.no_grad():
        yield


class Run(NamedTuple):
    result: Any
    filled: dict[int, Any]
    """The containers among the arguments that the module put something in and did not return, by
    their places in `Call.arguments`."""


def _filled(arguments: list[Any], before: dict[int, Tree], result: Any) -> dict[int, Any]:
    returned = [result, *result] if isinstance(result, tuple) else [result]
    return {
        place: arguments[place]
        for place, tree in before.items()
        if not any(arguments[place] is part for part in returned)
        and set(map(id, Tree(arguments[place]).leaves)) - set(map(id, tree.leaves))
    }


class Runner:
    """A module, its tenant's memory, and what its runs have shown of it."""

    def __init__(self, tenant: Tenant, module: Callable[..., Any]) -> None:
        self.tenant = tenant
        self.module = module
        self.gpu = torch.device("cuda", tenant.gpu)
        self.memory = ModelMemory(tenant)
        self.borrows_inputs = False
        self.uploads = True
        """Whether host tensors among its arguments are moved to the GPU."""
        self.changes_inputs = False
        """Whether it has been seen to change a tensor or a container that it is given."""
        self.hidden: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        """The weights that a run used, and that no walk of the module finds."""
        self.volatile: set[object] = set()
        """The places, as `Watch` names them, that the module changes by itself on every call."""
        self.is_stateless = False
        """Whether it ran on its examples and changed none of its own tensors."""
        # These belong to a thread, and closures run on another than the one that captures.
        self._default_device = torch.get_default_device()
        self._autocasts = torch.is_autocast_enabled("cuda")
        self._autocast_type = torch.get_autocast_dtype("cuda")

    @contextlib.contextmanager
    def on(self, stream: int) -> Iterator[torch.cuda.Stream]:
        """Inside, this thread's work goes to that stream."""
        external = torch.cuda.ExternalStream(stream, self.gpu)
        with torch.cuda.device(self.gpu), torch.cuda.stream(external), without_gradients():
            yield external

    def run(self, call: Call, tensors: Sequence[torch.Tensor]) -> Run:
        """Calls the module, with `tensors` in the place of the call's own."""
        args, kwargs = call.with_tensors(tensors)
        arguments = [*args, *kwargs.values()]
        before = {i: Tree(a) for i, a in enumerate(arguments) if not isinstance(a, torch.Tensor)}
        # A graph that read casts from autocast's cache would miss later updates of the weights.
        torch.clear_autocast_cache()
        with (
            torch.autocast("cuda", self._autocast_type, self._autocasts, cache_enabled=False),
            # On autograd's own thread, a backward pass would allocate outside the tenant's pools.
            torch.autograd.set_multithreading_enabled(False),
            contextlib.nullcontext()
            if self._default_device.type == "cpu"
            else self._default_device,
        ):
            result = self.module(*args, **kwargs)
        return Run(result, _filled(arguments, before, result))
