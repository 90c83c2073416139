"""Runs calls of a module eagerly, as closures on the tenant's thread."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from infill._pytorch.inputs import copy_if_buffer, is_buffer, prepare_tensors
from infill._pytorch.object_graph import tensors_inside
from infill._pytorch.runner import Run, Runner, without_gradients
from infill._pytorch.tensors import Call, Tree, is_dense, overwrite
from infill.errors import QuotaError
from infill.future import Future
from infill.tenant import Tenant


def _version(tensor: torch.Tensor) -> int:
    """Returns the count of in-place changes, or 0 for an inference tensor, which has no count."""
    return 0 if tensor.is_inference() else tensor._version


class _Request:
    """One call as a closure. The object keeps the call's memory alive until its GPU work ends."""

    def __init__(self, runner: Runner, call: Call, *, borrows: bool) -> None:
        self._runner, self._call = runner, call
        if not borrows:
            call.leaves = list(map(copy_if_buffer, call.leaves))
        self._inputs = prepare_tensors(
            call.tensors, runner.gpu, uploads=runner.uploads, borrows=borrows
        )
        self._versions = [(_version(ours), _version(theirs)) for ours, theirs in self._pairs()]
        self._caller = torch.cuda.current_stream(runner.gpu)
        self._ready = self._caller.record_event()
        self._kept: list[object] = []

    def warm_up(self, stream: int) -> None:
        """Runs the module, but drops the result and leaves the caller's tensors unchanged."""
        with self._runner.on(stream) as current:
            self._run(current)

    def __call__(self, stream: int) -> Any:
        with self._runner.on(stream) as current:
            result, filled = self._run(current)
            self._runner.changes_inputs |= self._pass_on_changes() or bool(filled)
            result, filled = self._move_to_caller((result, filled), current)
            for place, container in filled.items():
                overwrite(self._call.arguments[place], container)
            return result

    def _pairs(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Yields a pair for each copied input: the module's copy, and the caller's tensor."""
        pairs = zip(self._inputs, self._call.tensors, strict=True)
        return ((ours, theirs) for ours, theirs in pairs if ours is not theirs)

    def _pass_on_changes(self) -> bool:
        """Copies in-place changes back to the caller's tensors. Returns whether there were any."""
        changed = False
        for (ours, theirs), versions in zip(self._pairs(), self._versions, strict=True):
            if _version(ours) != versions[0]:
                changed = True
                # Skip a tensor that the caller has refilled since the call.
                if _version(theirs) == versions[1]:
                    with torch.inference_mode(theirs.is_inference()), torch.no_grad():
                        theirs.copy_(ours)
        return changed

    def _run(self, stream: torch.cuda.Stream) -> Run:
        runner, memory = self._runner, self._runner.memory
        stream.wait_event(self._ready)
        # Keep the weights and the tensors inside arguments alive, since the module may drop them
        # while its kernels still read them.
        self._kept += [storage() for storage in memory.storages]
        self._kept += [tensor.untyped_storage() for tensor in tensors_inside(self._call.objects)]
        try:
            with memory.allocating_in(memory.closures):
                return runner.run(self._call, self._inputs)
        except QuotaError as error:
            refusal = str(error)
        # The quota may have been full only of blocks cached for other shapes, so free them and
        # retry. Outside the `except` block, the exception and the failed run's tensors are gone.
        stream.synchronize()
        memory.closures.release()
        is_repeatable = runner.is_stateless and not runner.changes_inputs
        if not is_repeatable or not all(map(is_buffer, self._call.objects)):
            raise QuotaError(
                f"{refusal}. Its cached blocks have now been given back, but the call was not "
                "repeated, since it may have changed state"
            )
        with memory.allocating_in(memory.closures):
            return runner.run(self._call, self._inputs)

    def _move_to_caller(self, result: Any, stream: torch.cuda.Stream) -> Any:
        """Copies the result into memory of the caller's stream, which counts against no quota."""
        gpu, tree = self._runner.gpu, Tree(result)
        visible = [tensor for tensor in tree.tensors if tensor.device == gpu and is_dense(tensor)]
        hidden = tensors_inside(tree.objects)
        if hidden:
            in_pool = self._runner.memory.closures.address_test()
            hidden = [tensor for tensor in hidden if in_pool(tensor.data_ptr())]
        if not visible and not hidden:
            return result

        with torch.cuda.stream(self._caller):
            copies = {id(tensor): torch.empty_like(tensor) for tensor in (*visible, *hidden)}
        self._kept.append(copies)
        stream.wait_stream(self._caller)  # The caller's stream may still be using the new memory.
        for tensor in (*visible, *hidden):
            copies[id(tensor)].copy_(tensor)
        for tensor in hidden:
            tensor.data = copies[id(tensor)]
        return tree.with_tensors(copies.get(id(tensor), tensor) for tensor in tree.tensors)


class EagerCalls:
    """Submits calls of one module to a tenant, as closures."""

    def __init__(self, tenant: Tenant, module: Callable[..., Any]) -> None:
        self.runner = Runner(tenant, module)

    def submit(self, call: Call, after: Callable[[], None] = lambda: None) -> Future[Any]:
        """Submits the call. `after` runs on the tenant's thread before any later request starts."""
        with without_gradients():
            request = _Request(self.runner, call, borrows=self.runner.borrows_inputs)

        def run(stream: int) -> Any:
            try:
                return request(stream)
            finally:
                after()

        future = self.runner.tenant.submit(run)
        # The caller's next use of an input must see any change that the module makes to it.
        if self.runner.changes_inputs and not self.runner.borrows_inputs:
            future.exception()
        return future

    def warm_up(self, call: Call) -> None:
        """Runs the call once for the packer to learn its kernels. No request is counted."""
        with without_gradients():
            request = _Request(self.runner, call, borrows=False)
        self.runner.tenant.warm_up(request.warm_up)

    def close(self) -> None:
        """Releases the model's memory. All of its requests must have ended."""
        self.runner.memory.close()
