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
    """Turns gradients off, and leaves inference mode, whose tensors are read-only outside it."""
    with torch.inference_mode(False), torch.no_grad():
        yield


class Run(NamedTuple):
    result: Any
    filled: dict[int, Any]
    """The container arguments that the module added to and did not return.

    The keys are indices into `Call.arguments`.
    """


def _filled(arguments: list[Any], before: dict[int, Tree], result: Any) -> dict[int, Any]:
    returned = [result, *result] if isinstance(result, tuple) else [result]
    return {
        place: arguments[place]
        for place, tree in before.items()
        if not any(arguments[place] is part for part in returned)
        and set(map(id, Tree(arguments[place]).leaves)) - set(map(id, tree.leaves))
    }


class Runner:
    """Calls a module, and holds its memory and the facts that its runs have shown about it."""

    def __init__(self, tenant: Tenant, module: Callable[..., Any]) -> None:
        self.tenant = tenant
        self.module = module
        self.gpu = torch.device("cuda", tenant.gpu)
        self.memory = ModelMemory(tenant)
        self.borrows_inputs = False
        self.uploads = True
        """Whether host tensors among the arguments are moved to the GPU."""
        self.changes_inputs = False
        """Whether the module has been seen to change a tensor or a container that it is given."""
        self.hidden: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        """The weights that a run used, but that a walk of the module's objects does not find."""
        self.volatile: set[object] = set()
        """The places, as `guard.changes_to` returns them, that the module changes on every call."""
        self.is_stateless = False
        """Whether the module ran on its examples without changing any of its own tensors."""
        # These settings are thread-local. They are saved because closures run on another thread
        # than the one that captures.
        self._default_device = torch.get_default_device()
        self._autocasts = torch.is_autocast_enabled("cuda")
        self._autocast_type = torch.get_autocast_dtype("cuda")

    @contextlib.contextmanager
    def on(self, stream: int) -> Iterator[torch.cuda.Stream]:
        """Sends this thread's work to `stream`, without gradients, within the `with` block."""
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
