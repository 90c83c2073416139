"""Records which memory a run of a module makes, reads and writes, operator by operator."""

import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from infill._pytorch.tensors import is_dense


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _storages(tensors: Iterable[torch.Tensor]) -> set[torch.UntypedStorage]:
    return {tensor.untyped_storage() for tensor in tensors if is_dense(tensor)}


def _written(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    """Returns the tensor arguments that the operator's schema marks as written."""
    parameters = operator._schema.arguments if hasattr(operator, "_schema") else []
    return tensors_in(
        [
            args[place] if place < len(args) else kwargs.get(parameter.name)
            for place, parameter in enumerate(parameters)
            if parameter.is_write
        ]
    )


class Observer(TorchDispatchMode):
    """Records this thread's operators. Kernels that compiled code launches itself are not seen.

    The observer holds storages weakly, so that an observed run takes no extra memory.
    """

    supports_higher_order_operators = True

    def __init__(self, inputs: Iterable[torch.Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.made = weakref.WeakSet(_storages(inputs))
        """The storages of the inputs, and of the tensors that the run has made."""
        self.used: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        """The storages outside `made` that an operator was given, such as weights."""
        self.changed: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        """The storages in `used` that an operator wrote to."""
        self.dtypes: set[torch.dtype] = set()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Returns True, so that `torch.compile` does not skip observed functions for good."""
        return True

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        given = tensors_in((args, kwargs))
        result = self.apply(func, args, kwargs, given)
        results = tensors_in(result)
        before = _storages(given)
        self.used.update(storage for storage in before if storage not in self.made)
        self.made.update(_storages(results) - before)
        self.changed.update(s for s in _storages(_written(func, args, kwargs)) if s in self.used)
        self.dtypes.update(tensor.dtype for tensor in results)
        return result

    def apply(
        self, operator: Any, args: Sequence[Any], kwargs: dict[str, Any], given: list[torch.Tensor]
    ) -> Any:
        """Runs one operator, whose tensor arguments are `given`. A subclass may add checks."""
        return operator(*args, **kwargs)
