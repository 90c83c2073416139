"""Executes the requests of one benchmark run, through infill or directly on streams.

No thread spins while it waits, since that would hold the GIL.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import torch

import infill
from infill.bench.loaded_model import LoadedModel
from infill.bench.server import Lanes, Server, TenantSpec

Send = Callable[[dict[str, Any]], None]


class Executor:
    """Runs the tenants' requests, and reports the end of each to `send`, from any thread."""

    def __init__(self, policy: str, specs: list[TenantSpec], send: Send) -> None:
        self._policy, self._specs, self._send = policy, specs, send
        self.warnings: list[str] = []

    def submit(self, index: int) -> None:
        raise NotImplementedError

    def drain(self) -> list[int]:
        """Ends the run, and returns the nanoseconds that the policy held back each tenant."""
        raise NotImplementedError

    def check_outputs(self) -> None:
        for spec in self._specs:
            if spec.output is not None:
                spec.model.check(spec.output, self._policy)

    def _end(self, index: int, outcome: Callable[[], tuple[Any, int, int]]) -> None:
        try:
            self._specs[index].output, started, finished = outcome()
        except Exception as error:
            self._send({"error": f'tenant "{self._specs[index].model.name}": {error}'})
        else:
            self._send({"end": index, "started_ns": started, "finished_ns": finished})


class ScheduledExecutor(Executor):
    """Runs requests through an infill scheduler, under the given policy."""

    def __init__(
        self, policy: str, specs: list[TenantSpec], send: Send, gpu: int, lanes: Lanes
    ) -> None:
        super().__init__(policy, specs, send)
        self._server = Server(specs, gpu, policy, lanes)
        self._last: dict[int, infill.Future[Any]] = {}
        # Queue several calls at once, so that memory for queued outputs exists before the run.
        for call in self._server.calls:
            for future in [call() for _ in range(3)]:
                future.result()

    def submit(self, index: int) -> None:
        future = self._last[index] = self._server.calls[index]()
        future.add_done_callback(
            lambda done: self._end(index, lambda: (done.result(), *done.times_ns()[1:]))
        )

    def drain(self) -> list[int]:
        for future in self._last.values():
            future.result()
        held = self._server.close()
        self.warnings = self._server.warnings
        return [round(1e9 * held[spec.model.name]) for spec in self._specs]


class DirectExecutor(Executor):
    """Runs requests without infill. Each tenant has one thread that launches and one that waits."""

    def __init__(self, specs: list[TenantSpec], send: Send, gpu: int) -> None:
        super().__init__("direct", specs, send)
        thread = partial(ThreadPoolExecutor, 1, initializer=lambda: torch.cuda.set_device(gpu))
        self._threads = [(thread(), thread()) for _ in specs]
        for spec, (launcher, waiter) in zip(specs, self._threads, strict=True):
            waiter.submit(self._wait, launcher.submit(self._launch, spec.model)).result()

    def submit(self, index: int) -> None:
        launcher, waiter = self._threads[index]
        launched = launcher.submit(self._launch, self._specs[index].model)
        waiter.submit(self._end, index, partial(self._wait, launched))

    @staticmethod
    def _launch(model: LoadedModel) -> tuple[int, Any, torch.cuda.Event]:
        return time.monotonic_ns(), model.launch(), model.stream.record_event()

    @staticmethod
    def _wait(launched: Future[tuple[int, Any, torch.cuda.Event]]) -> tuple[Any, int, int]:
        started, output, event = launched.result()
        event.synchronize()
        return output, started, time.monotonic_ns()

    def drain(self) -> list[int]:
        for launcher, waiter in self._threads:
            launcher.shutdown()
            waiter.shutdown()
        return [0] * len(self._specs)
