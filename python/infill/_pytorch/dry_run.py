"""Runs a module on its examples before a capture, and learns what the capture needs to know."""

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
    reached: list[Node]
    """What the module held, once it had set itself up."""
    compiled: list[Node]
    """What its compiled code may read. A run does not show that, as it does for operators."""
    changed_inputs: list[int]
    """The places, among the call's tensors, of those that the module changes."""
    expected: list[torch.Tensor]
    """The result's tensors, and then the changed inputs, on the host."""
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
    """Names the first leaf of `tree` that is neither a tensor nor a constant."""
    first = tree.objects[0]
    return f"{name}{_path_to(first, value) or ''} is a {type(first).__name__}"


def require_plain_result(result: Tree, gpu: torch.device) -> None:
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
    """Makes the first run, in which libraries and modules do things that a capture forbids."""
    try:
        runner.run(call, _copies(runner, call))
    except (QuotaError, torch.cuda.OutOfMemoryError):
        raise
    except Exception as error:
        if not runner.uploads or not any(tensor.is_cpu for tensor in call.tensors):
            raise
        # It may want them on the host, as `pack_padded_sequence` does its lengths.
        runner.uploads = False
        try:
            runner.run(call, _copies(runner, call))
        except Exception:
            runner.uploads = True
            raise error from None


class _ObservedRun:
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
        # Compiled code makes its results unseen, so writing to one looks like a change of state.
        in_pool, earlier = (
            runner.memory.graph.address_test(),
            {node.storage for node in self.reached},
        )
        results = {t.untyped_storage() for t in Tree(self.run.result).tensors if is_dense(t)}
        fresh = {storage for storage in results - earlier if in_pool(storage.data_ptr())}
        self.writes_state = any(storage not in fresh for storage in self.seen.changed)


def make_dry_run(runner: Runner, call: Call) -> DryRun:
    """Runs it on the current stream, charges its weights, and tells `runner` what it saw.

    Raises NotCapturable, or whatever the module does.
    """
    _set_up(runner, call)
    last, earlier = _ObservedRun(runner, call), set()
    if last.changes:  # Another thread may have made them. The module's own come again in each run.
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
