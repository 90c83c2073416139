"""Reads a model's options, and decides how each of its calls will run."""

import inspect
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

import torch

from infill import _front, _values
from infill._pytorch.buckets import Buckets
from infill._pytorch.launches import Launches
from infill._pytorch.not_capturable import forward_of
from infill._pytorch.padding_check import check_padding
from infill._pytorch.padding_watch import PaddingWatch
from infill._pytorch.rehearsal import Rehearsal
from infill._pytorch.runner import Runner, without_gradients
from infill._pytorch.served import ServedModule
from infill._pytorch.tensors import Call
from infill.errors import InputError
from infill.future import Future
from infill.model import ModelOptions
from infill.tenant import Tenant


class BadIndexError(InputError, IndexError):
    """An input would index past the end of a table. It is an `IndexError`, as PyTorch's own is."""


def _parameters(module: Callable[..., Any]) -> list[str]:
    try:
        return list(inspect.signature(forward_of(module)).parameters)
    except (TypeError, ValueError):
        return []


def _require_on_device(runner: Runner) -> None:
    owner = getattr(runner.module, "__self__", runner.module)
    weights = list(owner.parameters()) if isinstance(owner, torch.nn.Module) else []
    devices = {weight.device for weight in weights + runner.state.parameters()}
    if devices and runner.device not in devices:
        where = f"GPU {runner.device.index}" if runner.on_gpu else "the CPU"
        raise InputError(f'the module is not on {where}. Move it with `.to("{runner.device}")`')


class ModelFront:
    """All that stands behind a `Model`. Any thread may call `submit`."""

    _buckets: Buckets

    def __init__(
        self, tenant: Tenant, module: Callable[..., Any], options: ModelOptions, *, trains: bool
    ) -> None:
        mode, outputs = options.get("capture", "auto"), options.get("outputs", "device")
        _values.choice("capture", mode, ("auto", "require", "never"))
        self._options, self._parameters = options, _parameters(module)
        wait = options.get("batch_wait")
        # With a wait of 0, calls merge only while they are queued behind a launch.
        self._wait = (
            1
            if wait is not False and wait in (0, timedelta())
            else _values.nanoseconds("batch_wait", wait)
        )
        runner = self._runner = Runner(tenant, module, options.get("state"), trains=trains)
        runner.borrows_inputs = bool(options.get("borrow_inputs"))
        runner.downloads = bool(_values.choice("outputs", outputs, ("device", "cpu")))
        self.served = ServedModule(runner, mode)
        self._launches: Launches | None = None

    def join(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        """Checks and captures the module on its examples."""
        runner, example = self._runner, self._parse(args, kwargs)
        _require_on_device(runner)
        runner.gpu_inputs = {i for i, tensor in enumerate(example.tensors) if not tensor.is_cpu}
        shapes, merges, cuts = self._options.get("shapes"), bool(self._wait), None
        try:
            with without_gradients():
                pad = self._options.get("pad", 0)
                buckets = Buckets(
                    example, self._parameters, runner.device, shapes, pad, merges=merges
                )
                if merges or shapes:
                    self._require_paddable(buckets, merges=merges)
                    with Rehearsal.of(runner) as rehearsal:
                        cuts, why_not_merged = check_padding(rehearsal, buckets, merges=merges)
                    buckets.splits = not why_not_merged
        except InputError as error:
            raise InputError(f'tenant "{runner.tenant.name}": {error}') from None
        self._buckets = buckets
        self.served.prepare(example, buckets)
        if cuts is not None:
            self._launches = Launches(runner, self.served, buckets, cuts, self._wait)
            self.served.padding = PaddingWatch(runner, buckets, cuts, merges=merges)

    @staticmethod
    def _require_paddable(buckets: Buckets, *, merges: bool) -> None:
        if not buckets.can_hold_calls:
            raise InputError(
                "`shapes` and `batch_wait` need examples of dense tensors and constants"
            )
        for place in range(len(buckets.pads)) if merges else ():
            if place not in buckets.axes[0].places:
                raise InputError(
                    f"its calls cannot be merged, since {buckets.names.of(place)} does not have "
                    "the same rows as its other tensors. Give it those, or leave `batch_wait` out"
                )

    def submit(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any], arrived: int
    ) -> tuple[Future[Any], bool]:
        """Submits a call, and returns its future and whether the call fits the buckets."""
        try:
            return self._route(self._parse(args, kwargs), arrived)
        except torch.AcceleratorError as failure:
            raise _front.as_cuda_error(self._runner.tenant, failure) from failure

    def _route(self, call: Call, arrived: int) -> tuple[Future[Any], bool]:
        runner, sizes = self._runner, None
        if self._buckets.is_like_examples(call):
            if runner.table_rows and (error := self._bad_index(call)):
                failed = _front.OpenCall(runner.tenant, arrived)
                failed.fail(error)
                return failed.future, True
            # A graph has its own copy of each input. If two inputs share memory and the module
            # changes one, the graph would miss the change in the other.
            if not (runner.changes_inputs and call.has_aliases()):
                sizes = self._buckets.fit(call)
        if sizes is None or self._launches is None:
            return self.served.submit(call, sizes, _front.Terms(arrived)), sizes is not None
        return self._launches.submit(call, sizes, arrived), True

    def hurry(self) -> None:
        if self._launches and self._launches.batcher:
            self._launches.batcher.hurry()

    def close(self) -> None:
        """Releases the model's memory and its thread. All requests must have ended."""
        if self._launches and self._launches.batcher:
            self._launches.batcher.close()
        self._launches = None
        self.served.close()

    def _parse(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Call:
        """Builds a `Call`. A lone mapping that names the first parameter is treated as keywords."""
        names = self._parameters
        if names and len(args) == 1 and isinstance(args[0], Mapping) and names[0] in args[0]:
            kwargs = {**args[0], **kwargs}
            args = ()
        # Sort named keywords into the parameters' order, so that their order does not change the
        # signature. Those that go to `**kwargs` keep theirs, since the module can see it.
        if len(kwargs) > 1:
            kwargs = {**{name: kwargs[name] for name in names if name in kwargs}, **kwargs}
        call = Call(args, kwargs)
        if call.objects:
            call.take_as_constants(self._runner.state.ids)
        return call

    def _bad_index(self, call: Call) -> InputError | None:
        """Looks in the host tensors for an index that on the GPU would kill every tenant's work."""
        for place, rows in self._runner.table_rows.items():
            tensor = call.tensors[place]
            if tensor.is_cpu and tensor.numel():
                low, high = map(int, torch.aminmax(tensor))
                # A module that has changed may have a larger table by now.
                if low < 0 or (high >= rows and not self.served.has_changed()):
                    return BadIndexError(
                        f'tenant "{self._runner.tenant.name}": {self._buckets.names.of(place)} has '
                        f"the index {low if low < 0 else high}, but its table has {rows} rows"
                    )
        return None
