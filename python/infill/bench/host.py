"""Runs PyTorch models for `infill bench --host`. docs/benchmarks.md has the protocol.

It serves the socket that is its standard input. An argument, if any, is the number of layers to
which the models from transformers are cut.
"""

import contextlib
import ctypes
import faulthandler
import gc
import json
import os
import socket
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch

import infill
from infill._pytorch.comparison import kernels_compute
from infill.bench.models import make_model
from infill.bench.player import Player
from infill.bench.seats import Seat, Table
from infill.bench.stages import Direct, Scheduled, Send, Stage

Message = dict[str, Any]


def source() -> str:
    is_test_driver = hasattr(ctypes.CDLL("libcuda.so.1"), "infill_test_driver")
    return "test-driver" if is_test_driver else "measured"


def make_player(tenant: Message, layers: int | None) -> Player:
    prefix, _, workload = tenant["workload"].partition(":")
    if prefix != "host":
        raise infill.InputError(
            f'tenant "{tenant["name"]}": this host runs only workloads like "host:bert-small@1"'
        )
    return Player(tenant["name"], make_model(workload, layers), is_captured=tenant["captured"])


def record(player: Player, gpu: int, path: str) -> list[str]:
    """Saves what CUPTI sees of the model's warm-up. If it cannot, the warnings say why."""
    table = Table([Seat(player)], gpu, "streams", "off")
    table.save_profile(player.name, path)
    table.close()
    return table.warnings


def run(stage: Stage, messages: Iterator[Message], send: Send) -> list[int]:
    # A collection of garbage holds Python's lock for long enough to set a p99.
    gc.collect()
    gc.disable()
    send({"opened": True})
    for message in messages:
        if "close" in message:
            break
        stage.submit(message["submit"])
    gc.enable()
    return stage.drain()


def serve(messages: Iterator[Message], send: Send, layers: int | None) -> None:
    load = next(messages)
    gpu, tenants = load["gpu"], load["load"]
    torch.cuda.set_device(gpu)
    players = [make_player(tenant, layers) for tenant in tenants]
    notes = []
    if not kernels_compute():
        notes.append("PyTorch's kernels compute nothing here, so no output was checked")
    to_record = {tenant.get("record_as"): one for tenant, one in zip(tenants, players, strict=True)}
    for path, player in to_record.items():
        if path is not None:
            notes += record(player, gpu, path)
    alone = [player.time_alone_ns() for player in players]
    gc.freeze()  # Later collections then skip the libraries' millions of objects.
    send({"source": source(), "alone_ns": alone, "warnings": notes})

    for opening in messages:
        policy = opening["open"]
        seats = [Seat(players[t["index"]], t["p99_ns"], t["weight"]) for t in opening["tenants"]]
        stage = (
            Direct(seats, send, gpu)
            if policy == "direct"
            else Scheduled(policy, seats, send, gpu, load["lanes"])
        )
        held = run(stage, messages, send)
        stage.check_outputs()
        send({"held_ns": held, "warnings": stage.warnings})


def main(layers: str = "") -> int:
    faulthandler.enable()  # Otherwise a crash in a library would leave no trace.
    # By default, a thread that wants Python's lock may wait 5 ms for it.
    sys.setswitchinterval(50e-6)
    # The scheduler's warnings go into the report instead.
    warnings.filterwarnings("ignore", category=infill.CaptureWarning)
    warnings.filterwarnings("ignore", category=RuntimeWarning, module="infill")
    channel, lock = socket.socket(fileno=os.dup(0)), threading.Lock()

    def send(message: Message) -> None:
        with lock, contextlib.suppress(ConnectionError):
            channel.sendall(json.dumps(message).encode() + b"\n")

    with channel, channel.makefile() as lines, contextlib.suppress(ConnectionError):
        try:
            serve(map(json.loads, lines), send, int(layers) if layers else None)
        except infill.InputError as error:
            send({"input_error": str(error)})
        except infill.Error as error:
            send({"error": str(error)})
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
