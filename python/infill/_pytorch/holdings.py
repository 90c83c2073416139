"""Finds the tensors that a callable holds, and the references through which it holds them."""

import collections
import dataclasses
import functools
import types
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import torch

from infill._pytorch.tensors import is_dense

_MOST_OBJECTS = 200_000  # A callable may reach a whole server. The nearest objects come first.
_DEAD_ENDS = (type(None), int, float, str, bytes, type, types.ModuleType)
_WRAPPERS = (types.FunctionType, types.MethodType, functools.partial)


class Link(NamedTuple):
    """One reference: `holder[key]` was `value`."""

    holder: Any
    key: Any
    value: Any

    def holds(self) -> bool:
        try:
            return self.holder[self.key] is self.value
        except LookupError:
            return False


class _Attributes:
    """Lets an object that has no `__dict__` be the holder of a `Link`."""

    def __init__(self, owner: object) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        try:
            return getattr(self._owner, name)
        except (AttributeError, ValueError):  # An empty cell raises the second.
            return None


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _places_in(value: Any) -> Iterator[tuple[Any, Collection[Any]]]:
    """Yields the holders that make up an object, each with its keys."""
    if isinstance(value, dict):
        yield value, list(value)
    elif isinstance(value, list | tuple):
        yield value, range(len(value))
    elif isinstance(value, types.MethodType):
        yield _Attributes(value), ("__self__", "__func__")
        return
    elif isinstance(value, functools.partial):
        yield (value.func, *value.args), range(1 + len(value.args))
        yield value.keywords, list(value.keywords)
    elif isinstance(value, types.FunctionType):
        for cell in value.__closure__ or ():
            yield _Attributes(cell), ("cell_contents",)
        yield value.__globals__, value.__globals__.keys() & _names_in(value.__code__)
        defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        yield defaults, range(len(defaults))
    elif isinstance(value, torch.nn.Module) and not isinstance(value._parameters, dict):
        for store in (value._parameters, value._buffers):  # TorchScript keeps them in C++.
            yield store, store.keys()
    kind = type(value)
    if kind.__dictoffset__:
        attributes = object.__getattribute__(value, "__dict__")
        yield attributes, list(attributes)
    slots = [k for k, v in vars(kind).items() if isinstance(v, types.MemberDescriptorType)]
    if "__slots__" in vars(kind):
        yield _Attributes(value), slots


def _links_from(value: Any) -> Iterator[Link]:
    for holder, keys in _places_in(value):
        for key in keys:
            try:
                held = holder[key]
            except LookupError:  # Another thread has removed it.
                continue
            is_ours = str(type(held).__module__).partition(".")[0] == "infill"
            if not issubclass(type(held), _DEAD_ENDS) and not is_ours:
                yield Link(holder, key, held)


@dataclasses.dataclass(eq=False)
class Held:
    """An object that the callable reaches."""

    value: Any
    depth: int
    is_named: bool
    """Whether only functions lead to it, so that their code names it."""
    module: "Held | None"
    """The outermost module that it is a part of, which may be itself."""
    sources: list[tuple["Held", Link]] = dataclasses.field(default_factory=list)

    @property
    def is_tensor(self) -> bool:
        return issubclass(type(self.value), torch.Tensor) and is_dense(self.value)

    @property
    def is_module(self) -> bool:
        return issubclass(type(self.value), torch.nn.Module)


def reach(root: object) -> list[Held]:
    """Returns what `root` reaches through attributes, containers, closures and globals."""
    first = Held(root, 0, is_named=True, module=None)
    found, queue = {id(root): first}, collections.deque([first])
    while queue and len(found) < _MOST_OBJECTS:
        parent = queue.popleft()
        if parent.is_module and parent.module is None:
            parent.module = parent
        wraps = issubclass(type(parent.value), _WRAPPERS)
        for link in _links_from(parent.value):
            child = found.get(id(link.value))
            if child is None:
                module = None if wraps else parent.module
                child = Held(link.value, parent.depth + 1, parent.is_named and wraps, module)
                found[id(link.value)] = child
                queue.append(child)
            # A reference back towards the root is left out, unless it can replace a weight.
            if child.depth > parent.depth or child.is_tensor or child.is_module:
                child.sources.append((parent, link))
    return list(found.values())


def weights_among(reached: list[Held], used: Collection[torch.UntypedStorage]) -> list[Held]:
    """Returns the tensors and modules that are the model's, and not just within its reach.

    Those are the tensors that its code names or that a run has `used`, and all of each module that
    its code names or that has such a tensor. Compiled code uses tensors without being seen to.
    """
    tensors = [held for held in reached if held.is_tensor]
    seen = {held for held in tensors if held.is_named or held.value.untyped_storage() in used}
    modules = {held.module for held in seen} | {held.module for held in reached if held.is_named}
    modules.discard(None)
    parts = (held for held in reached if held.is_tensor or held.is_module)
    return [held for held in parts if held in seen or held.module in modules]


def links_to(targets: list[Held]) -> list[Link]:
    """Returns the references that lead from the root to these."""
    links, visited, stack = [], set(targets), list(targets)
    while stack:
        for parent, link in stack.pop().sources:
            links.append(link)
            if parent not in visited:
                visited.add(parent)
                stack.append(parent)
    return links


def tensors_inside(objects: list[Any]) -> list[torch.Tensor]:
    """Returns the tensors in objects such as caches, but for those of modules."""
    if not objects:
        return []
    return [held.value for held in reach(objects) if held.is_tensor and held.module is None]
