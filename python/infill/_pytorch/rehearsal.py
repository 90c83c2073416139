"""Runs a module on its examples before a capture, and learns what the capture needs to know."""

import dataclasses
from typing import Any

import torch

from infill._pytorch.holdings import Held, links_to, reach, weights_among
from infill._pytorch.inputs import take_tensor
from infill._pytorch.observing import Observer
from infill._pytorch.runner import Runner
from infill._pytorch.screening import NotCapturable
from infill._pytorch.tensors import Call, Tree, fields_of, is_dense
from infill.errors import QuotaError


@dataclasses.dataclass
class Rehearsal:
    reached: list[Held]
    """What the module held, once it had set itself up."""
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
    return [take_tensor(t, runner.gpu, uploads=runner.uploads, borrows=False) for t in call.tensors]


def _set_up(runner: Runner, call: Call) -> None:
    """Runs it once, for libraries and modules set themselves up in ways that a capture forbids."""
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


def rehearse(runner: Runner, call: Call) -> Rehearsal:
    """Runs it twice on the current stream, charges its weights, and tells `runner` what it saw.

    Raises NotCapturable, or whatever the module does.
    """
    _set_up(runner, call)
    reached = reach(runner.module)
    inputs = _copies(runner, call)
    versions = [tensor._version for tensor in inputs]
    with Observer(inputs) as seen:
        result = runner.run(call, inputs)
    result = Tree(result)

    weights = weights_among(reached, seen.used)
    tensors = [held for held in weights if held.is_tensor]
    runner.account.charge_weights({*seen.used, *(h.value.untyped_storage() for h in tensors)})
    read = [held for held in tensors if held.value.untyped_storage() in seen.used]
    replaced = [link.key for link in links_to(read) if not link.holds()]
    changed = [i for i, tensor in enumerate(inputs) if tensor._version != versions[i]]
    runner.changes_inputs |= bool(changed)
    runner.is_repeatable = not (replaced or changed or seen.changed)

    if replaced:
        raise NotCapturable(
            f"it replaces its tensor {replaced[0]!r} on each call. Change that in place instead"
        )
    if not runner.uploads:
        raise NotCapturable("it needs an argument to stay on the host")
    require_plain_result(result, runner.gpu)
    outputs = [*result.tensors, *(inputs[i] for i in changed)]
    return Rehearsal(reached, changed, [tensor.cpu() for tensor in outputs], seen.dtypes)
