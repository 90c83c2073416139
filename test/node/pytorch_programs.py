"""Ordinary PyTorch programs, which know nothing of infill. The argument names one."""

import json
import sys
import time

import torch


def say(value):
    print(json.dumps({"value": value}), flush=True)


def network():
    layers = (torch.nn.Linear(64, 64) if i % 2 == 0 else torch.nn.ReLU() for i in range(8))
    return torch.nn.Sequential(*layers).cuda()


def serve():
    """Answers a request every 40 ms, in turn eagerly and from a CUDA graph."""
    model, inputs, graph = (
        network().eval(),
        torch.ones(8, 64, device="cuda"),
        torch.cuda.CUDAGraph(),
    )
    with torch.no_grad():
        model(inputs)
        with torch.cuda.graph(graph):
            captured = model(inputs)
        say(torch.cuda.get_device_properties(0).total_memory)
        while True:
            model(inputs).cpu()
            time.sleep(0.04)
            graph.replay()
            captured.cpu()
            time.sleep(0.04)


def train():
    """Trains on batches from a loader's forked workers, after running out of memory once."""
    model = network()
    try:
        torch.empty(3 << 30, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError as error:
        say(str(error))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loader = torch.utils.data.DataLoader(
        torch.ones(160, 64), batch_size=8, num_workers=1, multiprocessing_context="fork"
    )
    while True:
        for batch in loader:
            optimizer.zero_grad()
            model(batch.cuda()).sum().backward()
            optimizer.step()


def allocate():
    """Says whether each of several sizes fits, and then keeps a GiB."""
    outcomes = []
    for gibibytes in (1, 3, 1):
        try:
            kept = None
            kept = torch.empty(gibibytes << 30, dtype=torch.uint8, device="cuda")
        except torch.OutOfMemoryError:
            torch.cuda.empty_cache()
        outcomes.append(kept is not None)
    say(outcomes)
    input()


{"allocate": allocate, "serve": serve, "train": train}[sys.argv[1]]()
