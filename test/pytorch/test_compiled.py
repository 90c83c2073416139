"""Tests `torch.compile` code, whose kernels use tensors without calling PyTorch's operators."""

import os
import tempfile
import warnings
from types import SimpleNamespace
from unittest import mock

import torch
from support import ModelTest, counting_captures, is_capturing, on_gpu


class Block(torch.nn.Module):
    """A module that Inductor fuses into one kernel, so no operator is seen to read its weights."""

    def __init__(self):
        super().__init__()
        self.norm = torch.nn.LayerNorm(3)

    def forward(self, x):
        return torch.nn.functional.gelu(self.norm(x))


class Compiled(ModelTest):
    def test_compiled_code_is_what_is_captured_and_stays_compiled(self):
        for options in ({}, {"fullgraph": True}):
            torch._dynamo.reset()
            runs = []

            def backend(graph, _, runs=runs):
                return lambda *inputs: runs.append(is_capturing()) or graph(*inputs)

            compiled = torch.compile(lambda x: x.sin().cos(), backend=backend, **options)
            self.add_graph(compiled, self.x)
            self.assertEqual(runs, [False, False, True])
            compiled(self.x)
            self.assertEqual(len(runs), 4)

    def use_inductor(self):
        """Gives Inductor a temporary cache, and returns the options for `torch.compile`."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.enterContext(mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=folder.name))
        self.enterContext(warnings.catch_warnings(action="ignore"))
        return {"compile_threads": 1}

    def test_inductors_kernels_are_captured_and_profiled_and_follow_new_weights(self):
        options = self.use_inductor()

        def behind_an_object(compiled):
            server = SimpleNamespace(models={"ours": compiled})
            return lambda x: server.models["ours"](x)

        def through_an_object(module):
            held = SimpleNamespace(module=module)
            return torch.compile(lambda x: held.module(x), options=options)

        for name, wrap in {
            "a module": lambda m: torch.compile(m, options=options),
            "a function": through_an_object,
            "in place": lambda m: m.compile(options=options) or m,
        }.items():
            for place in (lambda compiled: compiled, behind_an_object):
                with self.subTest(name, place=place.__name__):
                    torch._dynamo.reset()
                    module = Block().cuda()
                    model = self.add_graph(place(wrap(module)), self.x)
                    kernels = model.profile["kernels"]
                    self.assertEqual([k["name"][:7] for k in kernels], ["triton_"])
                    adopt = self.enterContext(counting_captures(model))
                    model(self.x).result()
                    self.assertEqual(adopt.call_count, 0)
                    module.norm.weight = torch.nn.Parameter(on_gpu(2, 2, 2))
                    model(self.x).result()
                    model(self.x).result()
                    self.assertEqual(adopt.call_count, 1)
                    model.close()

    def test_a_product_that_inductor_writes_in_place_is_not_taken_for_state(self):
        module = torch.nn.Linear(8, 8).cuda()
        x = torch.zeros(4, 8).cuda()
        model = self.add_graph(torch.compile(module, options=self.use_inductor()), x)
        module.weight = torch.nn.Parameter(module.weight + 1)
        model(x).result()
        self.assertIsNone(model.capture_failure)

    def test_compiled_code_follows_a_tensor_that_it_reads_unseen(self):
        server = SimpleNamespace(scale=on_gpu(4, 5, 6), latest=on_gpu(0))

        def backend(*_):
            return lambda *inputs: (torch.ones(3, device="cuda"),)

        model = self.add_graph(torch.compile(lambda x: x * server.scale, backend=backend), self.x)
        with counting_captures(model) as adopt:
            for name, captures in (("latest", 0), ("scale", 1)):
                setattr(server, name, on_gpu(7, 8, 9))
                model(self.x).result()
                self.assertEqual(adopt.call_count, captures)
