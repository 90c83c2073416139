"""Stops a capture at the first operator that a graph could not repeat.

It has to watch the capture itself, since libraries do other things when they are being captured.
"""

import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from infill._pytorch.observer import Observer, tensors_in

_COPIES = (torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default)
_RANDOM = "it draws random numbers, which a graph would repeat. Is it in eval mode?"


class NotCapturable(Exception):
    """Its text goes on from "it runs as a closure, since"."""


def _copy_ends(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[str, str]:
    """Returns the kinds of device from and to which a copy goes."""
    if operator is torch.ops.aten.copy_.default:
        return args[1].device.type, args[0].device.type
    return args[0].device.type, torch.device(kwargs.get("device") or args[0].device).type


class CaptureChecker(Observer):
    def __init__(self, inputs: Iterable[torch.Tensor]) -> None:
        super().__init__(inputs)
        self.problem: str | None = None
        """Why the capture was stopped. It is kept here, since the module may catch the error."""
        self._host_draws: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()

    def apply(
        self, operator: Any, args: Sequence[Any], kwargs: dict[str, Any], given: list[torch.Tensor]
    ) -> Any:
        tags = getattr(operator, "tags", ())
        draws = torch.Tag.nondeterministic_seeded in tags
        self.problem = self.problem or self._find_problem(operator, args, kwargs, given)
        if self.problem:
            raise NotCapturable(self.problem)
        try:
            result = operator(*args, **kwargs)
        except RuntimeError as error:
            # These tags say only what an operator may do: attention draws nothing without dropout.
            # Where it really does so, PyTorch or the driver refuses.
            if draws and any(word in str(error) for word in ("generator", "RNG")):
                self.problem = _RANDOM
            elif torch.Tag.dynamic_output_shape in tags and "previous error" not in str(error):
                self.problem = f"it waits for the GPU's results, in {operator}"
            raise
        if draws:  # Some models draw on the host even in eval mode, and ignore what they drew.
            self._host_draws.update(t.untyped_storage() for t in tensors_in(result) if t.is_cpu)
        return result

    def _find_problem(
        self, operator: Any, args: Sequence[Any], kwargs: dict[str, Any], given: list[torch.Tensor]
    ) -> str | None:
        if self._host_draws and any(t.untyped_storage() in self._host_draws for t in given):
            return _RANDOM
        ends = _copy_ends(operator, args, kwargs) if operator in _COPIES else None
        if ends == ("cpu", "cuda"):
            return f"it copies from the host, in {operator}. Make that tensor a buffer or an input"
        if not any(tensor.is_cuda for tensor in given):
            return None
        if ends == ("cuda", "cpu") or torch.Tag.data_dependent_output in getattr(
            operator, "tags", ()
        ):
            return f"it waits for the GPU's results, in {operator}"
        if not torch.cuda.is_current_stream_capturing() and not getattr(operator, "is_view", False):
            return f"it puts {operator} on a stream that does not wait for the current one"
        return None
