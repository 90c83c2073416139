"""Checks `infill run` with real PyTorch programs: graphs, quotas, and a client that is killed.

The argument is the `infill` program. The clients are copies of this script, with `--as ROLE`.
"""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

GiB = 1 << 30
Process = subprocess.Popen[str]


def say(**facts: object) -> None:
    print(json.dumps(facts), flush=True)


def fits(size: int) -> bool:
    import torch

    try:
        torch.empty(size, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        return False
    torch.cuda.empty_cache()
    return True


def be_client(role: str) -> None:
    """Reports on its memory and on a graph of its own, and then replays that graph for ever."""
    import torch

    layers = (torch.nn.Linear(1024, 1024) for _ in range(8))
    model, inputs = torch.nn.Sequential(*layers).cuda(), torch.ones(256, 1024, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        expected = model(inputs)
        # The proxy is still following the launches above as this capture begins.
        with torch.cuda.graph(graph):
            outputs = model(inputs)
    graph.replay()
    computes = not hasattr(ctypes.CDLL("libcuda.so.1"), "infill_test_driver")
    say(
        agrees=torch.allclose(outputs, expected, atol=1e-3) if computes else None,
        total=torch.cuda.mem_get_info()[1],
        fits=[fits(GiB), fits(4 * GiB)],
    )
    while True:
        graph.replay()
        torch.cuda.synchronize()
        time.sleep(0.005 if role == "chat" else 0)


def require(condition: object, claim: str) -> None:
    print(f"{'ok' if condition else 'FAILED'}: {claim}", flush=True)
    if not condition:
        sys.exit(1)


def soon(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return bool(condition())


def check(infill: str, start: Callable[..., Process]) -> None:
    def top() -> Any:
        return json.loads(subprocess.check_output([infill, "top", "--json"], text=True))

    def tenants() -> dict[str, Any]:
        return {tenant["name"]: tenant for tenant in top()["tenants"]}

    daemon = start("daemon", stderr=subprocess.STDOUT)
    require(daemon.stdout and "listening" in daemon.stdout.readline(), "the daemon starts")
    options = {"chat": ("--p99", "5ms", "--memory", "4Gi"), "tune": ("--memory-limit", "4Gi")}
    clients = {
        name: start("run", "--name", name, *more, "--", sys.executable, __file__, "--as", name)
        for name, more in options.items()
    }
    for name, client in clients.items():
        line = client.stdout.readline() if client.stdout else ""
        require(line, f"{name} captures and replays a graph")
        facts = json.loads(line)
        if facts["agrees"] is None:
            print(f"not checked, since kernels compute nothing here: {name}'s results")
        else:
            require(facts["agrees"], f"{name}'s graph gives the eager result")
        require(facts["total"] == 4 * GiB, f"{name} sees its limit as the card's size")
        require(facts["fits"] == [True, False], f"{name} runs out of memory only beyond its limit")
    require(soon(lambda: tenants()["tune"]["held_s"] > 0), "batch work is held for the target")
    require(tenants()["chat"]["p99_us"], "the target's bursts are timed")
    print(json.dumps(top(), indent=1))

    clients["chat"].kill()
    require(soon(lambda: "chat" not in tenants()), "a killed client leaves, with its guarantee")
    launches = tenants()["tune"]["launches"]
    require(soon(lambda: tenants()["tune"]["launches"] > launches + 100), "batch work goes on")


def main(arguments: list[str]) -> None:
    if arguments[0] == "--as":
        be_client(arguments[1])
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        os.environ["INFILL_SOCKET"] = f"{folder}/daemon.sock"

        def start(*words: str, stderr: int | None = None) -> Process:
            command = [arguments[0], *words]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        check(arguments[0], start)


if __name__ == "__main__":
    main(sys.argv[1:])
