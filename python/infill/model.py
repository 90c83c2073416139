"""A PyTorch module as a tenant. PyTorch is imported when the first one is made."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from infill.errors import CaptureWarning, ClosedError, InputError
from infill.future import Future
from infill.tenant import Tenant


class Model:
    """Call it as the module, without gradients, and get a future of fresh output tensors.

    Calls whose arguments are like the examples replay a CUDA graph, which the packer cuts into
    segments. Any other runs the module as a closure. Inputs are taken in the order of the caller's
    current stream, and must not be changed until the future is done.

    A graph replays only the module's GPU work, on the tensors that the module had then: update
    weights in place, and expect no Python side effects.
    """

    def __init__(
        self,
        tenant: Tenant,
        module: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        *,
        borrow_inputs: bool = False,
    ) -> None:
        """The tenant must have no other model. `Scheduler.add_model` makes one for it."""
        from infill._pytorch import captured, eager, tensors

        if not isinstance(args, tuple | list):
            args = (args,)
        if not callable(module):
            raise InputError("the model must be a module, or something else that can be called")
        self.tenant = tenant
        self.capture_failure: str | None = None
        """Why it runs as a closure, if it does."""

        self._charge = tenant.reserve(tensors.weight_bytes(module, tenant.gpu))
        self._eager: eager.EagerCalls | None = eager.EagerCalls(tenant, module)
        self._captured: captured.CapturedCall | None = None
        self._has_warned = False
        try:
            example = tensors.Call(tuple(args), dict(kwargs or {}))
            self._captured = captured.CapturedCall(tenant, module, example)
        except captured.NotCapturable as why:
            self.capture_failure = str(why)
        except BaseException:
            self._release()
            raise
        if self.capture_failure is not None:
            self._warn(f"it runs as a closure, since {self.capture_failure}", 4)

    @property
    def pieces(self) -> list[int]:
        """How many nodes are in each piece of its graph; empty without one."""
        return self._captured.pieces if self._captured else []

    @property
    def closed(self) -> bool:
        return self._eager is None

    def __call__(self, *args: Any, **kwargs: Any) -> Future[Any]:
        from infill._pytorch import tensors

        captured, eager = self._captured, self._eager
        if eager is None:
            raise ClosedError(f'tenant "{self.tenant.name}": its model is closed')
        call = tensors.Call(args, kwargs)
        if captured is not None:
            if captured.accepts(call):
                return captured.submit(call)
            self._warn("a call whose arguments are unlike the examples runs as a closure", 3)
        return eager.submit(call)

    def close(self, *, cancel: bool = False) -> None:
        """Makes the tenant leave, waits for that, and gives its memory back."""
        self.tenant.leave(cancel=cancel).result()
        self._release()

    def _release(self) -> None:
        parts = (self._captured, self._eager)
        self._captured = self._eager = self._charge = None
        for part in parts:
            if part is not None:
                part.close()

    def _warn(self, text: str, stacklevel: int) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f'tenant "{self.tenant.name}": {text}', CaptureWarning, stacklevel)
