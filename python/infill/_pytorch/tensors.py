"""Takes arguments and results apart into lists of tensors, and puts them together again."""

import copy
import dataclasses
import enum
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from types import SimpleNamespace
from typing import Any

import torch
from torch.utils import _pytree as pytree

# These can be compared with those of another call, and can hide no tensor.
_CONSTANTS = (
    *(type(None), int, float, complex, str, bytes, range, enum.Enum),
    *(torch.Size, torch.dtype, torch.device),
)


def is_dense(tensor: torch.Tensor) -> bool:
    """Returns whether it is an ordinary array of numbers, which a plain copy can move."""
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_quantized)
    )


def fields_of(value: object) -> dict[Any, Any] | None:
    """Returns what is in a mapping, a dataclass or a namespace, and None for anything else."""
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type | torch.nn.Module):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return vars(value) if isinstance(value, SimpleNamespace) else None


def _with_fields(original: Any, fields: dict[Any, Any]) -> Any:
    if isinstance(original, Mapping) and not isinstance(original, MutableMapping):
        return fields
    if isinstance(original, Mapping) and not isinstance(original, dict):
        # A shallow copy would share the original's store, unless its class says otherwise.
        twin = copy.copy(original) if hasattr(original, "__copy__") else {}
    else:
        twin = copy.copy(original)
    for key, value in fields.items():
        if isinstance(twin, MutableMapping):
            twin[key] = value
        else:
            object.__setattr__(twin, key, value)  # It may be frozen.
    return twin


@dataclasses.dataclass(frozen=True)
class _Record:
    """A container that PyTorch does not know, such as a tokenizer's `BatchEncoding`."""

    kind: type
    keys: tuple[Any, ...]
    content: "_Structure"
    blank: Any = dataclasses.field(compare=False)


@dataclasses.dataclass(frozen=True)
class _Structure:
    """How leaves are nested: in the containers that PyTorch knows, and in records within those."""

    known: pytree.TreeSpec
    records: tuple[_Record | None, ...]

    @staticmethod
    def take_apart(value: Any, leaves: list[Any]) -> "_Structure":
        parts, known = pytree.tree_flatten(value)
        records: list[_Record | None] = []
        for part in parts:
            fields = None if isinstance(part, torch.Tensor) else fields_of(part)
            if fields is None:
                leaves.append(part)
                records.append(None)
            else:
                content = _Structure.take_apart(list(fields.values()), leaves)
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
    """Tensors and other values, nested in sequences, mappings and dataclasses."""

    def __init__(self, value: Any) -> None:
        self.leaves: list[Any] = []
        self.structure = _Structure.take_apart(value, self.leaves)
        self.tensors = [leaf for leaf in self.leaves if isinstance(leaf, torch.Tensor)]
        self.objects = [
            leaf for leaf in self.leaves if not isinstance(leaf, (torch.Tensor, *_CONSTANTS))
        ]
        """The leaves that are neither tensors nor constants, such as a cache."""

    def with_tensors(self, tensors: Iterable[torch.Tensor]) -> Any:
        """Returns the same value, with these in the place of its tensors."""
        others = iter(tensors)
        return self.structure.build(
            next(others) if isinstance(leaf, torch.Tensor) else leaf for leaf in self.leaves
        )


class Call(Tree):
    """The arguments of one call. The order of keywords makes no difference."""

    def __init__(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        super().__init__((args, {key: kwargs[key] for key in sorted(kwargs)}))

    def signature(self, gpu: torch.device) -> object:
        """Returns what a graph cannot vary, or None if no graph can take these arguments."""
        if self.objects or not all(
            is_dense(tensor) and (tensor.is_cpu or tensor.device == gpu) for tensor in self.tensors
        ):
            return None
        return self.structure, [
            (leaf.shape, leaf.dtype) if isinstance(leaf, torch.Tensor) else (type(leaf), leaf)
            for leaf in self.leaves
        ]
