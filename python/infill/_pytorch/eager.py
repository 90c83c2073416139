"""Calls of a module as closures."""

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
    """Counts its changes in place. PyTorch keeps no count for a tensor from inference mode."""
    return 0 if tensor.is_inference() else tensor._version


class _Request:
    """One call, as a closure. It keeps what its work uses, and lasts until that has ended."""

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
        """Runs the module, and neither returns its result nor changes the caller's tensors."""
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
        """Yields each copy that the module is given, with the caller's tensor."""
        pairs = zip(self._inputs, self._call.tensors, strict=True)
        return ((ours, theirs) for ours, theirs in pairs if ours is not theirs)

    def _pass_on_changes(self) -> bool:
        """Gives the caller's tensors what the module did to their copies, if it did anything."""
        changed = False
        for (ours, theirs), versions in zip(self._pairs(), self._versions, strict=True):
            if _version(ours) != versions[0]:
                changed = True
                if _version(theirs) == versions[1]:  # Otherwise the caller has refilled it since.
                    with torch.inference_mode(theirs.is_inference()), torch.no_grad():
                        theirs.copy_(ours)
        return changed

    def _run(self, stream: torch.cuda.Stream) -> Run:
        runner, memory = self._runner, self._runner.memory
        stream.wait_event(self._ready)
        # The module may drop these while its kernels still read them.
        self._kept += [storage() for storage in memory.storages]
        self._kept += [tensor.untyped_storage() for tensor in tensors_inside(self._call.objects)]
        try:
            with memory.allocating_in(memory.closures):
                return runner.run(self._call, self._inputs)
        except QuotaError as error:
            refusal = str(error)
        # Blocks that were cached for other shapes may be all that stood in the way. The error has
        # gone by now, and with it the tensors of the failed run.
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
        """Moves the result to memory of the caller's stream, where it counts against no quota."""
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
        stream.wait_stream(self._caller)  # That stream may still be using the new memory.
        for tensor in (*visible, *hidden):
            copies[id(tensor)].copy_(tensor)
        for tensor in hidden:
            tensor.data = copies[id(tensor)]
        return tree.with_tensors(copies.get(id(tensor), tensor) for tensor in tree.tensors)


class EagerCalls:
    def __init__(self, tenant: Tenant, module: Callable[..., Any]) -> None:
        self.runner = Runner(tenant, module)

    def submit(self, call: Call, after: Callable[[], None] = lambda: None) -> Future[Any]:
        """`after` is called on the tenant's thread, before any later request is launched."""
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
        """Runs it once, as none of the tenant's requests, so that the packer knows its kernels."""
        with without_gradients():
            request = _Request(self.runner, call, borrows=False)
        self.runner.tenant.warm_up(request.warm_up)

    def close(self) -> None:
        """None of its requests may be under way."""
        self.runner.memory.close()
