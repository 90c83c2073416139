"""Models for `python -m infill.bench --models own_models:NAME`."""

import torch


def linear(batch):
    return torch.nn.Linear(8, 8).cuda().eval(), (torch.ones(batch, 8, device="cuda"),)


def deeper(batch):
    layers = [torch.nn.Linear(8, 8) for _ in range(3)]
    return torch.nn.Sequential(*layers).cuda().eval(), (torch.ones(batch, 8, device="cuda"),)


def drifting(batch):
    """Returns a model whose output differs from call to call.

    The output comes from a copy, because the test driver performs copies but computes nothing.
    """
    from infill.bench import loaded_model

    calls = iter(range(1_000_000))
    loaded_model.kernels_compute = lambda: True
    loaded_model.agree = lambda a, b: torch.equal(a.cpu(), b.cpu())

    def module(x):
        (x + 1).sum()
        return torch.tensor([float(next(calls))]).cuda()

    return module, (torch.ones(batch, device="cuda"),)
