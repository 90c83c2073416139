"""Models as they share the card for one run. Nothing spins, which would hold Python's lock."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import torch

import infill
from infill.bench.player import Player
from infill.bench.seats import Lanes, Seat, Table

Send = Callable[[dict[str, Any]], None]


class Stage:
    """Tells `send` of each request's end, from any thread."""

    def __init__(self, policy: str, seats: list[Seat], send: Send) -> None:
        self._policy, self._seats, self._send = policy, seats, send
        self.warnings: list[str] = []

    def submit(self, index: int) -> None:
        raise NotImplementedError

    def drain(self) -> list[int]:
        """Ends the run, and returns for how many nanoseconds the policy held each tenant back."""
        raise NotImplementedError

    def check_outputs(self) -> None:
        for seat in self._seats:
            if seat.output is not None:
                seat.player.check(seat.output, self._policy)

    def _end(self, index: int, outcome: Callable[[], tuple[Any, int, int]]) -> None:
        try:
            self._seats[index].output, started, finished = outcome()
        except Exception as error:
            self._send({"error": f'tenant "{self._seats[index].player.name}": {error}'})
        else:
            self._send({"end": index, "started_ns": started, "finished_ns": finished})


class Scheduled(Stage):
    def __init__(self, policy: str, seats: list[Seat], send: Send, gpu: int, lanes: Lanes) -> None:
        super().__init__(policy, seats, send)
        self._table = Table(seats, gpu, policy, lanes)
        self._last: dict[int, infill.Future[Any]] = {}
        # Several at once, so that the memory for queued outputs is there before the run.
        for call in self._table.calls:
            for future in [call() for _ in range(3)]:
                future.result()

    def submit(self, index: int) -> None:
        future = self._last[index] = self._table.calls[index]()
        future.add_done_callback(
            lambda done: self._end(index, lambda: (done.result(), *done.times_ns()[1:]))
        )

    def drain(self) -> list[int]:
        for future in self._last.values():
            future.result()
        held = self._table.close()
        self.warnings = self._table.warnings
        return [round(1e9 * held[seat.player.name]) for seat in self._seats]


class Direct(Stage):
    """For each tenant, a thread that launches on its stream and one that waits."""

    def __init__(self, seats: list[Seat], send: Send, gpu: int) -> None:
        super().__init__("direct", seats, send)
        thread = partial(ThreadPoolExecutor, 1, initializer=lambda: torch.cuda.set_device(gpu))
        self._threads = [(thread(), thread()) for _ in seats]
        for seat, (launcher, waiter) in zip(seats, self._threads, strict=True):
            waiter.submit(self._wait, launcher.submit(self._launch, seat.player)).result()

    def submit(self, index: int) -> None:
        launcher, waiter = self._threads[index]
        launched = launcher.submit(self._launch, self._seats[index].player)
        waiter.submit(self._end, index, partial(self._wait, launched))

    @staticmethod
    def _launch(player: Player) -> tuple[int, Any, torch.cuda.Event]:
        return time.monotonic_ns(), player.launch(), player.stream.record_event()

    @staticmethod
    def _wait(launched: Future[tuple[int, Any, torch.cuda.Event]]) -> tuple[Any, int, int]:
        started, output, event = launched.result()
        event.synchronize()
        return output, started, time.monotonic_ns()

    def drain(self) -> list[int]:
        for launcher, waiter in self._threads:
            launcher.shutdown()
            waiter.shutdown()
        return [0] * len(self._seats)
