"""Keeps alive the memory that a graph reads, and notices when its module gives any of it up."""

import operator
from collections.abc import Collection

import torch

from infill._pytorch.holdings import Held, links_to


class Watch:
    """A module's tensors as they were at its capture.

    Every call makes the checks, so they are written to run in C.
    """

    def __init__(self, weights: list[Held], used: Collection[torch.UntypedStorage]) -> None:
        # A tensor that the module replaces on each call, and never reads, is none of its weights.
        weights = [held for held in weights if all(link.holds() for link in links_to([held]))]
        links = links_to(weights)
        self._holders = [link.holder for link in links]
        self._keys = [link.key for link in links]
        self._values = [link.value for link in links]

        self._tensors = [held.value for held in weights if held.is_tensor]
        self._addresses = [tensor.data_ptr() for tensor in self._tensors]
        # A graph holds the values of host tensors, so a change in place outdates it too.
        self._host_tensors = [t for t in self._tensors if t.is_cpu and not t.is_inference()]
        self._versions = [tensor._version for tensor in self._host_tensors]

        known = {tensor.untyped_storage() for tensor in self._tensors}
        self._hidden = [storage for storage in used if storage not in known]
        """Memory that the run used, and that the module holds in a way that cannot be followed."""
        self.storages = [*known, *self._hidden]
        self._starts = [storage.data_ptr() for storage in self.storages]
        self._hidden_starts = self._starts[len(known) :]

    def is_outdated(self) -> bool:
        """Returns whether the module would now read other tensors than the graph does."""
        try:
            values = map(operator.getitem, self._holders, self._keys)
            if not all(map(operator.is_, values, self._values)):
                return True
        except LookupError:
            return True
        return (
            list(map(torch.Tensor.data_ptr, self._tensors)) != self._addresses
            or [tensor._version for tensor in self._host_tensors] != self._versions
            or [storage.data_ptr() for storage in self._hidden] != self._hidden_starts
            # The one reference that is left is ours.
            or any(torch._C._storage_Use_Count(storage._cdata) <= 1 for storage in self._hidden)
        )

    def has_lost_memory(self) -> bool:
        """Returns whether `resize_` has freed any of it, which no reference can prevent."""
        return [storage.data_ptr() for storage in self.storages] != self._starts
