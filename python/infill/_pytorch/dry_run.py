"""Runs a module eagerly on its examples, to learn what a capture needs to know."""

import dataclasses
from typing import Any

import torch

from infill._pytorch.capture_checker import NotCapturable
from infill._pytorch.guard import changes_to
from infill._pytorch.inputs import prepare_tensors
from infill._pytorch.object_graph import Node, parts_of_compiled_code, parts_of_model, walk
from infill._pytorch.observer import Observer
from infill._pytorch.runner import Run, Runner
from infill._pytorch.tensors import Call, Tree, fields_of, is_dense
from infill.errors import QuotaError


@dataclasses.dataclass
class DryRun:
    """Holds what the eager runs before a capture showed about a module."""

    reached: list[Node]
    """The objects that the module referred to after its first run."""
    compiled: list[Node]
    """The objects that the module's compiled code may read, which a run cannot observe."""
    changed_inputs: list[int]
    """The indices, among the call's tensors, of those that the module changes in place."""
    expected: list[torch.Tensor]
    """Host copies of the result's tensors, followed by those of the changed inputs."""
    dtypes: set[torch.dtype]


def _path_to(target: object, value: Any) -> str | None:
    """Returns the subscripts and attributes that lead from `value` to `target`."""
    if value is target:
        return ""
    parts = dict(enumerate(value)) if isinstance(value, list | tuple) else fields_of(value) or {}
    for key, part in parts.items():
        if (rest := _path_to(target, part)) is not None:
            return f".{key}{rest}" if isinstance(key, str) else f"[{key!r}]{rest}"
    return None


def describe_object(tree: Tree, name: str, value: Any) -> str:
    """Describes the path and type of the first leaf of `tree` that is not a tensor or constant."""
    first = tree.objects[0]
    return f"{name}{_path_to(first, value) or ''} is a {type(first).__name__}"


def require_plain_result(result: Tree, gpu: torch.device) -> None:
    """Raises `NotCapturable` unless the result holds only constants and dense tensors on `gpu`."""
    if result.objects:
        where = describe_object(result, "result", result.with_tensors(result.tensors))
        is_cache = "cache" in type(result.objects[0]).__name__.lower()
        raise NotCapturable(
            f"{where}, which is neither a tensor nor a constant. "
            + ("Pass use_cache=False, or wrap" if is_cache else "Wrap")
            + " the module in a function that returns only the tensors that you need"
        )
    if not all(is_dense(tensor) and tensor.device == gpu for tensor in result.tensors):
        raise NotCapturable(f"a result is not a dense tensor on GPU {gpu.index}")


def _copies(runner: Runner, call: Call) -> list[torch.Tensor]:
    return prepare_tensors(call.tensors, runner.gpu, uploads=runner.uploads, borrows=False)


def _set_up(runner: Runner, call: Call) -> None:
    """Does the first run, in which libraries and modules initialise in ways a capture forbids."""
    try:
        runner.run(call, _copies(runner, call))
    except (QuotaError, torch.cuda.OutOfMemoryError):
        raise
    except Exception as error:
        if not runner.uploads or not any(tensor.is_cpu for tensor in call.tensors):
            raise
        # The module may need its host tensors to stay there, as `pack_padded_sequence` does for its
        # lengths.
        runner.uploads = False
        try:
            runner.run(call, _copies(runner, call))
        except Exception:
            runner.uploads = True
            raise error from None


class _ObservedRun:
    """Runs the module once under an `Observer`, and records what the run read and changed."""

    def __init__(self, runner: Runner, call: Call) -> None:
        self.reached = walk(runner.module)
        self.compiled = parts_of_compiled_code(self.reached)
        # Each input gets its own copy here, as it does in a graph.
        self.inputs = [t.clone() for t in _copies(runner, call)]
        versions = [tensor._version for tensor in self.inputs]
        with Observer(self.inputs) as self.seen:
            self.run: Run = runner.run(call, self.inputs)
        self.changed_inputs = [i for i, t in enumerate(self.inputs) if t._version != versions[i]]
        self.parts = parts_of_model(self.reached, self.seen.used)
        self.changes = changes_to(self.parts + self.compiled)
        # The observer does not see compiled code allocate its results, so a write to one would look
        # like a change of state. New results in the graph's pool are therefore left out.
        in_pool, earlier = (
            runner.memory.graph.address_test(),
            {node.storage for node in self.reached},
        )
        results = {t.untyped_storage() for t in Tree(self.run.result).tensors if is_dense(t)}
        fresh = {storage for storage in results - earlier if in_pool(storage.data_ptr())}
        self.writes_state = any(storage not in fresh for storage in self.seen.changed)


def make_dry_run(runner: Runner, call: Call) -> DryRun:
    """Runs the module on the current stream, charges its weights, and updates `runner`'s flags.

    Raises `NotCapturable`, or whatever the module raises.
    """
    _set_up(runner, call)
    last, earlier = _ObservedRun(runner, call), set()
    # Another thread may have made the changes. Run again, since the module's own changes recur.
    if last.changes:
        earlier = last.changes
        del last
        last = _ObservedRun(runner, call)
    runner.volatile = last.changes & earlier
    found = {node.storage for node in last.parts if node.storage is not None}
    runner.hidden = last.seen.used - found
    runner.memory.charge_weights({*found, *runner.hidden})

    read = [node for node in last.parts if node.is_tensor and node.storage in last.seen.used]
    replaced = changes_to(read, constants=False) & runner.volatile
    runner.changes_inputs |= bool(last.changed_inputs or last.run.filled)
    runner.is_stateless = not (replaced or last.writes_state)
    if replaced:
        names = sorted(repr(place[1]) for place in replaced if isinstance(place, tuple))
        raise NotCapturable(
            f"it replaces {'its tensor ' + names[0] if names else 'one of its tensors'} on each "
            "call. Change that in place instead"
        )
    if last.run.filled:
        raise NotCapturable(
            "it puts something in a container that it is given. Return that container, or let the "
            "module change a copy"
        )
    if not runner.uploads:
        raise NotCapturable("it needs an argument to stay on the host")
    result = Tree(last.run.result)
    require_plain_result(result, runner.gpu)
    outputs = [*result.tensors, *(last.inputs[i] for i in last.changed_inputs)]
    expected = [tensor.cpu() for tensor in outputs]
    return DryRun(last.reached, last.compiled, last.changed_inputs, expected, last.seen.dtypes)
