"""Runs PyTorch models for `infill bench --host`. docs/benchmarks.md has the protocol.

Standard input is a socket that carries one JSON message a line. The optional argument is the number
of layers to keep in the models from transformers.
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
from infill.bench.executors import DirectExecutor, Executor, ScheduledExecutor, Send
from infill.bench.loaded_model import LoadedModel
from infill.bench.models import make_model
from infill.bench.server import Server, TenantSpec

Message = dict[str, Any]


def source() -> str:
    """Returns the report's `source`, which says whether the figures come from a real GPU."""
    is_test_driver = hasattr(ctypes.CDLL("libcuda.so.1"), "infill_test_driver")
    return "test-driver" if is_test_driver else "measured"


def load_model(tenant: Message, layers: int | None) -> LoadedModel:
    prefix, _, workload = tenant["workload"].partition(":")
    if prefix != "host":
        raise infill.InputError(
            f'tenant "{tenant["name"]}": this host runs only workloads like "host:bert-small@1"'
        )
    return LoadedModel(tenant["name"], make_model(workload, layers), is_captured=tenant["captured"])


def record(model: LoadedModel, gpu: int, path: str) -> list[str]:
    """Saves a CUPTI profile of the model's warm-up. The returned warnings explain a failure."""
    server = Server([TenantSpec(model)], gpu, "streams", "off")
    server.save_profile(model.name, path)
    server.close()
    return server.warnings


def run(executor: Executor, messages: Iterator[Message], send: Send) -> list[int]:
    """Submits requests until a "close" message, and returns what `Executor.drain` does."""
    # A garbage collection holds the GIL for long enough to determine a p99.
    gc.collect()
    gc.disable()
    send({"opened": True})
    for message in messages:
        if "close" in message:
            break
        executor.submit(message["submit"])
    gc.enable()
    return executor.drain()


def serve(messages: Iterator[Message], send: Send, layers: int | None) -> None:
    """Loads the models that the first message names, then does one run for each "open" message."""
    load = next(messages)
    gpu, tenants = load["gpu"], load["load"]
    torch.cuda.set_device(gpu)
    models = [load_model(tenant, layers) for tenant in tenants]
    notes = []
    if not kernels_compute():
        notes.append("PyTorch's kernels compute nothing here, so no output was checked")
    to_record = {tenant.get("record_as"): one for tenant, one in zip(tenants, models, strict=True)}
    for path, model in to_record.items():
        if path is not None:
            notes += record(model, gpu, path)
    alone = [model.time_alone_ns() for model in models]
    gc.freeze()  # Later collections skip the libraries' millions of objects.
    send({"source": source(), "alone_ns": alone, "warnings": notes})

    for opening in messages:
        policy = opening["open"]
        specs = [
            TenantSpec(models[t["index"]], t["p99_ns"], t["weight"]) for t in opening["tenants"]
        ]
        executor = (
            DirectExecutor(specs, send, gpu)
            if policy == "direct"
            else ScheduledExecutor(policy, specs, send, gpu, load["lanes"])
        )
        held = run(executor, messages, send)
        executor.check_outputs()
        send({"held_ns": held, "warnings": executor.warnings})


def main(layers: str = "") -> int:
    faulthandler.enable()  # Without this, a crash in a library would leave no trace.
    # By default, a thread may wait 5 ms for the GIL.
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
