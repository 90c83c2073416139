"""Runs one model on the GPU without infill, as the reference for times and outputs."""

import time
from typing import Any

import torch

from infill._pytorch.comparison import agree, kernels_compute
from infill._pytorch.tensors import Tree
from infill.bench.models import Example
from infill.errors import Error


class LoadedModel:
    """A warmed-up model with its own stream, and its own CUDA graph if `is_captured`."""

    def __init__(self, name: str, example: Example, *, is_captured: bool) -> None:
        self.name, self.is_captured = name, is_captured
        self.module, self.arguments = example
        torch.cuda.synchronize()
        self.stream = torch.cuda.Stream()
        self._graph: torch.cuda.CUDAGraph | None = None
        for _ in range(3):
            self._output = self.launch()
        self.stream.synchronize()
        if is_captured:
            graph = torch.cuda.CUDAGraph()
            with torch.no_grad(), torch.cuda.graph(graph, stream=self.stream):
                self._output = self.module(*self.arguments)
            self._graph = graph
        # The reference output is taken after the capture, since a library may choose other kernels
        # while it is being captured.
        with torch.cuda.stream(self.stream):
            self._alone = [tensor.clone() for tensor in Tree(self.launch()).tensors]
        self.stream.synchronize()

    def launch(self) -> Any:
        """Launches one request on the model's stream, and returns its output without waiting."""
        with torch.no_grad(), torch.cuda.stream(self.stream):
            if self._graph is None:
                return self.module(*self.arguments)
            self._graph.replay()
        return self._output

    def time_alone_ns(self) -> int:
        """Returns the time per request, run back to back: the median of 5 batches of over 20 ms."""

        def time_batch(count: int) -> int:
            start = time.monotonic_ns()
            for _ in range(count):
                self.launch()
            self.stream.synchronize()
            return time.monotonic_ns() - start

        count = 1
        while time_batch(count) < 20_000_000:
            count *= 2
        return sorted(time_batch(count) for _ in range(5))[2] // count

    def check(self, output: Any, policy: str) -> None:
        """Raises `Error` if `output` differs from the model's output when it ran alone.

        The comparison has a tolerance, since libraries may choose other kernels on another stream.
        """
        if not kernels_compute():
            return
        for own, alone in zip(Tree(output).tensors, self._alone, strict=True):
            if not agree(own, alone):
                raise Error(
                    f'under {policy}, tenant "{self.name}"\'s output differs from its run alone'
                )
