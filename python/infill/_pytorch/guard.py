"""Keeps alive the memory that a model reads, and notices when the model changes."""

import operator
from collections.abc import Collection

import torch

from infill._pytorch.object_graph import Node, with_ancestors


def changes_to(parts: list[Node], *, constants: bool = True) -> set[object]:
    """Returns the places in `parts` and their ancestors that have changed since the walk.

    A place identifies what changed: `Link.place` for a reference, and `id` for a container or a
    tensor.
    """
    places: set[object] = set()
    for node in with_ancestors(parts):
        links = [link for _, link in node.sources] + (node.constants if constants else [])
        places.update(link.place for link in links if not link.is_intact())
        value = node.value
        if node.is_tensor:
            if (value.data_ptr(), value.numel()) != (node.address, node.size):
                places.add(id(value))
        elif node.size is not None and len(value) != node.size:
            places.add(id(value))
    return places


class Guard:
    """A snapshot of a model's tensors and settings, which tells when a captured graph is stale.

    The checks run on every call of the model, so they use `map` over flat lists to loop in C.
    """

    def __init__(
        self,
        parts: list[Node],
        ignored: Collection[object],
        used: Collection[torch.UntypedStorage] = (),
        possible: Collection[Node] = (),
    ) -> None:
        """Takes a snapshot of `parts`, without the `ignored` places (see `changes_to`).

        `used` holds the storages that a run read. The `possible` parts may belong to another model,
        so they are checked but left out of `weights`.
        """
        certain = {id(node.value) for node in parts}
        everything = with_ancestors(parts + [n for n in possible if id(n.value) not in certain])
        links = [link for node in everything for _, link in node.sources]
        steady = [node for node in everything if id(node.value) not in ignored]
        links += [link for node in steady for link in node.constants]
        links = [link for link in links if link.place not in ignored]
        self._holders = [link.holder for link in links]
        self._keys = [link.key for link in links]
        self._values = [link.value for link in links]

        sized = [node for node in steady if node.size is not None]
        self._containers = [node.value for node in sized if not node.is_tensor]
        self._lengths = [node.size for node in sized if not node.is_tensor]
        self._tensors = [node.value for node in sized if node.is_tensor]
        self._addresses = [node.address for node in sized if node.is_tensor]
        self._elements = [node.size for node in sized if node.is_tensor]
        # A graph bakes in the values of host tensors, so an in-place change to one outdates it.
        self._host_tensors = [t for t in self._tensors if t.is_cpu and not t.is_inference()]
        self._versions = [tensor._version for tensor in self._host_tensors]

        known = {node.storage for node in everything if node.storage is not None}
        self._hidden = [storage for storage in used if storage not in known]
        """The storages that the run used, but that a walk of the module's objects does not find."""
        self.weights = {*used, *(n.storage for n in parts if n.storage is not None)}
        self._storages = [*known, *self._hidden]
        self._starts = [storage.data_ptr() for storage in self._storages]
        self._hidden_starts = self._starts[len(known) :]

    def is_outdated(self) -> bool:
        """Returns whether the module might now do other work, or read other tensors."""
        try:
            values = map(operator.getitem, self._holders, self._keys)
            if not all(map(operator.is_, values, self._values)):
                return True
        except LookupError:
            return True
        return (
            list(map(len, self._containers)) != self._lengths
            or list(map(torch.Tensor.data_ptr, self._tensors)) != self._addresses
            or list(map(torch.Tensor.numel, self._tensors)) != self._elements
            or [tensor._version for tensor in self._host_tensors] != self._versions
            or [storage.data_ptr() for storage in self._hidden] != self._hidden_starts
            # If only the guard's own reference is left, the module has dropped the storage.
            or any(torch._C._storage_Use_Count(storage._cdata) <= 1 for storage in self._hidden)
        )

    def has_lost_memory(self) -> bool:
        """Returns whether `resize_` has freed a guarded storage, which no reference can prevent."""
        return [storage.data_ptr() for storage in self._storages] != self._starts
