"""Stops a capture at the first operator that a CUDA graph could not replay.

The check must run during the capture itself, since libraries behave differently while captured.
"""

import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from infill._pytorch.observer import Observer, tensors_in

_COPIES = (torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default)
_RANDOM = "it draws random numbers, which a graph would repeat. Is it in eval mode?"


class NotCapturable(Exception):
    """A module cannot be captured. The message is the reason, as a clause to follow "since"."""


def _copy_ends(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[str, str]:
    """Returns the device types of a copy's source and destination."""
    if operator is torch.ops.aten.copy_.default:
        return args[1].device.type, args[0].device.type
    return args[0].device.type, torch.device(kwargs.get("device") or args[0].device).type


class CaptureChecker(Observer):
    """An `Observer` that raises `NotCapturable` at an operator that a graph cannot replay."""

    def __init__(self, inputs: Iterable[torch.Tensor]) -> None:
        super().__init__(inputs)
        self.problem: str | None = None
        """The reason why the capture was stopped, kept in case the module catches the error."""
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
            # A tag says only what an operator may do: attention draws no random numbers without
            # dropout. So the tags count only once PyTorch or the driver has refused the operator.
            if draws and any(word in str(error) for word in ("generator", "RNG")):
                self.problem = _RANDOM
            elif torch.Tag.dynamic_output_shape in tags and "previous error" not in str(error):
                self.problem = f"it waits for the GPU's results, in {operator}"
            raise
        # Some models draw random numbers on the host even in eval mode and never use them, so such
        # a draw is a problem only once an operator reads it.
        if draws:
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
