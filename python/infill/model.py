"""Serves a PyTorch module as a tenant. PyTorch is imported when the first `Model` is made."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from infill import _c, _closures
from infill.errors import CaptureWarning, ClosedError, InputError
from infill.future import Future
from infill.tenant import Tenant


class Model:
    """A PyTorch module that a scheduler runs, without gradients.

    Call it as you would the module, and get a future of newly allocated output tensors.

    A call whose arguments match the examples in shape, type and constants replays a CUDA graph,
    which the packer cuts into segments. Any other call runs the module as a closure. A call sees
    its tensors as they were when it was made, in the order of the caller's current stream. Host
    tensors are moved to the GPU.

    A graph replays only the module's GPU work, so expect no Python side effects. If the module's
    tensors, layers or settings change, the next call captures it again.
    """

    def __init__(
        self,
        tenant: Tenant,
        module: Callable[..., Any],
        args: Sequence[Any] | Mapping[str, Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        *,
        borrow_inputs: bool = False,
    ) -> None:
        """Captures `module` on the example arguments, for a tenant that has no other model.

        `Scheduler.add_model` makes both the tenant and the model. With `borrow_inputs`, a call's
        GPU tensors are not copied, and must not change until its future is done.
        """
        from infill._pytorch.served import ServedModule

        if not callable(module):
            raise InputError("the model must be a module, or something else that can be called")
        if kwargs is not None and not isinstance(kwargs, Mapping):
            raise InputError("kwargs must be a mapping of keywords to example inputs")
        self.tenant = tenant
        self.capture_failure: str | None = None
        """The reason why the model runs as a closure, or None if it has a graph."""
        self._has_warned = False
        self._served: ServedModule | None = None
        served = ServedModule(tenant, module, borrows=borrow_inputs)
        try:
            positional = tuple(args) if isinstance(args, tuple | list) else (args,)
            served.prepare(served.parse_call(positional, kwargs or {}))
            self._pass_on_failure(served.capture_failure, stacklevel=4)
        except BaseException as error:
            # Tensors in the traceback would keep the memory pools from being released.
            _closures.free_locals(error)
            served.close()
            raise
        self._served = served

    @property
    def pieces(self) -> list[int]:
        """The number of nodes in each piece of the model's graph. Empty if it has no graph."""
        served = self._served
        return served.pieces if served else []

    @property
    def profile(self) -> dict[str, Any] | None:
        """The warm-up's profile, as `infill.profile` returns it; None if CUPTI recorded nothing."""
        return self.tenant.profile

    @property
    def closed(self) -> bool:
        return self._served is None

    def __call__(self, *args: Any, **kwargs: Any) -> Future[Any]:
        _c.refuse_in_child()  # This check must come before PyTorch copies anything.
        served = self._served
        if served is None:
            raise ClosedError(f'tenant "{self.tenant.name}": its model is closed')
        future, is_replay = served.submit(served.parse_call(args, kwargs))
        self._pass_on_failure(served.capture_failure, stacklevel=3)
        if not is_replay and not self._has_warned:
            self._warn("a call whose arguments are unlike the examples runs as a closure", 3)
        return future

    def close(self, *, cancel: bool = False) -> None:
        """Removes the tenant, waits for its requests to end, and frees the model's memory."""
        self.tenant.leave(cancel=cancel).result()
        served, self._served = self._served, None
        if served is not None:
            served.close()

    def _pass_on_failure(self, failure: str | None, stacklevel: int) -> None:
        earlier, self.capture_failure = self.capture_failure, failure
        if failure not in (None, earlier):
            self._warn(f"it runs as a closure, since {failure}", stacklevel + 1)

    def _warn(self, text: str, stacklevel: int) -> None:
        self._has_warned = True
        warnings.warn(f'tenant "{self.tenant.name}": {text}', CaptureWarning, stacklevel)
