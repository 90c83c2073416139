"""Flattens arguments and results into lists of tensors, and rebuilds them."""

import copy
import dataclasses
import enum
from collections import UserDict, deque
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from types import SimpleNamespace
from typing import Any

import torch
from torch.utils import _pytree as pytree

# Values of these types can be compared between calls, and cannot contain a tensor.
CONSTANTS = (
    *(type(None), int, float, complex, str, bytes, range, enum.Enum),
    *(torch.Size, torch.dtype, torch.device),
)


def is_dense(tensor: torch.Tensor) -> bool:
    """Returns whether the tensor is an ordinary strided array, which a plain copy can move."""
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_quantized)
    )


@dataclasses.dataclass(frozen=True)
class _Attribute:
    """A key that names an attribute of a mapping, as opposed to one of its items."""

    name: str


def fields_of(value: object) -> dict[Any, Any] | None:
    """Returns the fields of a mapping, a dataclass or a namespace, and None for anything else."""
    if isinstance(value, Mapping):
        attributes = getattr(value, "__dict__", {}).items()
        plain = (torch.Tensor, *CONSTANTS)
        return {**value, **{_Attribute(k): v for k, v in attributes if isinstance(v, plain)}}
    if dataclasses.is_dataclass(value) and not isinstance(value, type | torch.nn.Module):
        declared = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
        # `__post_init__` may have added attributes that are not declared as fields.
        return declared | getattr(value, "__dict__", {})
    return dict(vars(value)) if isinstance(value, SimpleNamespace) else None


def _set_fields(record: Any, fields: dict[Any, Any]) -> None:
    for key, value in fields.items():
        if isinstance(record, Mapping) and not isinstance(key, _Attribute):
            record[key] = value  # type: ignore[index]
        elif type(record) is not dict:
            # This also works on a frozen dataclass.
            object.__setattr__(record, getattr(key, "name", key), value)


def _with_fields(original: Any, fields: dict[Any, Any]) -> Any:
    # A copy of any mapping but a dict would be read-only, or share its items with the original.
    can_copy = isinstance(original, dict | UserDict) or not isinstance(original, Mapping)
    duplicate = copy.copy(original) if can_copy else {}
    _set_fields(duplicate, fields)
    return duplicate


def overwrite(container: Any, changed: Any) -> None:
    """Replaces the contents of `container` with those of `changed`, a modified copy of it."""
    if isinstance(container, tuple):
        for ours, theirs in zip(container, changed, strict=True):
            overwrite(ours, theirs)
    elif isinstance(container, list | deque):
        container.clear()
        container.extend(changed)
    elif container is not changed and (fields := fields_of(changed)) is not None:
        if isinstance(container, MutableMapping):
            container.clear()
        _set_fields(container, fields)


@dataclasses.dataclass(frozen=True)
class _Record:
    """A container that PyTorch's pytree does not know, such as a tokenizer's `BatchEncoding`."""

    kind: type
    keys: tuple[Any, ...]
    content: "_Structure"
    blank: Any = dataclasses.field(compare=False)


@dataclasses.dataclass(frozen=True)
class _Structure:
    """The nesting of leaves: a pytree `TreeSpec`, and a `_Record` for each unknown container."""

    known: pytree.TreeSpec
    records: tuple[_Record | None, ...]

    @staticmethod
    def flatten(value: Any, leaves: list[Any]) -> "_Structure":
        parts, known = pytree.tree_flatten(value, lambda part: type(part) is torch.Size)
        records: list[_Record | None] = []
        for part in parts:
            fields = None if isinstance(part, torch.Tensor) else fields_of(part)
            if fields is None:
                leaves.append(part)
                records.append(None)
            else:
                content = _Structure.flatten(list(fields.values()), leaves)
                blank = _with_fields(part, dict.fromkeys(fields))
                records.append(_Record(type(part), tuple(fields), content, blank))
        return _Structure(known, tuple(records))

    def build(self, leaves: Iterator[Any]) -> Any:
        parts = [
            next(leaves)
            if record is None
            else _with_fields(
                record.blank, dict(zip(record.keys, record.content.build(leaves), strict=True))
            )
            for record in self.records
        ]
        return pytree.tree_unflatten(parts, self.known)


class Tree:
    """A value flattened into the leaves of its nested sequences, mappings and dataclasses."""

    def __init__(self, value: Any) -> None:
        self.leaves: list[Any] = []
        self.structure = _Structure.flatten(value, self.leaves)
        self.tensors = [leaf for leaf in self.leaves if isinstance(leaf, torch.Tensor)]
        self.objects = [
            leaf for leaf in self.leaves if not isinstance(leaf, (torch.Tensor, *CONSTANTS))
        ]
        """The leaves that are neither tensors nor constants, such as a cache."""

    def with_tensors(self, tensors: Iterable[torch.Tensor]) -> Any:
        """Rebuilds the value, with `tensors` in place of its own."""
        others = iter(tensors)
        return self.structure.build(
            next(others) if isinstance(leaf, torch.Tensor) else leaf for leaf in self.leaves
        )


class Call(Tree):
    """The flattened arguments of one call of a module."""

    def __init__(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        super().__init__((args, dict(kwargs)))
        self.arguments = [*args, *kwargs.values()]

    def has_aliases(self) -> bool:
        return len(set(map(id, self.tensors))) < len(self.tensors)

    def signature(self, gpu: torch.device) -> object:
        """Returns the structure, shapes, dtypes and constants, all of which a graph fixes.

        Returns None if no graph can take these arguments.
        """
        if self.objects or not all(
            is_dense(tensor) and (tensor.is_cpu or tensor.device == gpu) for tensor in self.tensors
        ):
            return None
        return self.structure, [
            (leaf.shape, leaf.dtype) if isinstance(leaf, torch.Tensor) else (type(leaf), leaf)
            for leaf in self.leaves
        ]
