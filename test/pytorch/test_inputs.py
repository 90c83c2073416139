"""Tests that a call sees its inputs as they were when the call was made."""

import collections
import dataclasses
import types

import numpy
import torch
from support import ModelTest, copies, on_gpu, waits_then_copies

import infill


class Inputs(ModelTest):
    def test_a_loop_that_refills_one_tensor_gets_each_calls_own_answer(self):
        buffers = {
            "GPU": self.x,
            "host": torch.zeros(3),
            "pinned": torch.zeros(3).pin_memory(),
        }
        for kind, model in self.both_kinds(self.x):
            for place, buffer in buffers.items():
                with self.subTest(kind=kind, place=place):
                    gate, futures = self.held(model), []
                    for i in range(20):
                        futures.append(model(buffer.copy_(torch.full((3,), float(i)))))
                    gate.open()
                    outputs = [future.result() for future in futures]
                    self.assertEqual(
                        [out.tolist() for out in outputs], [[i] * 3 for i in range(20)]
                    )
                    self.assertEqual(len({out.data_ptr() for out in outputs if out.is_cuda}), 20)

    def test_a_refilled_array_or_list_does_not_reach_a_queued_closure(self):
        array, words = numpy.zeros(2), ["a"]
        model = self.add_closure(
            lambda a, w: (a.tolist(), w), (array, words), reason=r"argument\[0\] is a ndarray"
        )
        gate = self.held(model)
        future = model(array, words)
        array[0], words[0] = 7, "b"
        gate.open()
        self.assertEqual(future.result(), ([0, 0], ["a"]))

    def test_inputs_are_taken_in_the_order_of_the_callers_stream(self):
        source = on_gpu(4, 5, 6)
        for borrows in (False, True):
            for kind, model in self.both_kinds(self.x, borrow_inputs=borrows):
                with (
                    self.subTest(kind=kind, borrows=borrows),
                    torch.cuda.stream(torch.cuda.Stream()),
                ):
                    late = on_gpu(0, 0, 0)
                    for _ in range(300):  # Each of these kernels takes real time.
                        torch.sin(source)
                    self.assertEqual(model(late.copy_(source)).result().tolist(), [4, 5, 6])

    def test_borrowed_inputs_are_read_when_the_request_runs(self):
        for kind, model in self.both_kinds(self.x, borrow_inputs=True):
            with self.subTest(kind):
                gate, x = self.held(model), on_gpu(0, 0, 0)
                future = model(x)
                x.copy_(torch.tensor([7.0, 8, 9]))
                gate.open()
                self.assertEqual(future.result().tolist(), [7, 8, 9])

    def test_host_examples_give_a_graph_for_host_and_gpu_tensors(self):
        model = self.add_graph(copies, (torch.zeros(3),))
        for x in (torch.tensor([1.0, 2, 3]), self.x, torch.tensor([1.0, 0, 2, 0, 3])[::2]):
            self.assertEqual(model(x).result().tolist(), [1, 2, 3])

    def test_an_argument_that_must_stay_on_the_host_does(self):
        model = self.add_closure(
            lambda x, n: x[: n.numpy()[0]].clone(), (self.x, torch.tensor([1])), reason="the host"
        )
        self.assertEqual(model(self.x, torch.tensor([2])).result().tolist(), [1, 2])

    def test_a_module_that_changes_its_input_changes_the_callers_tensor(self):
        sevens = on_gpu(7, 7, 7)

        def swaps(x):
            before = x.clone()
            x.copy_(sevens)
            return before

        graph = self.add_graph(swaps, self.x)
        closure = self.add_closure(lambda x: waits_then_copies(swaps(x)), self.x)
        self.assertEqual(self.x.tolist(), [1, 2, 3])  # Adding a model leaves its example as is.
        for model in (graph, closure):
            for x in (on_gpu(4, 5, 6), torch.tensor([4.0, 5, 6])):
                future = model(x)
                self.assertEqual(x.tolist(), [7, 7, 7])
                self.assertEqual(future.result().tolist(), [4, 5, 6])

    def test_any_mapping_dataclass_or_namespace_goes_in_and_comes_out(self):
        @dataclasses.dataclass(frozen=True)
        class Pair:
            a: torch.Tensor
            label: str = "kept"

        class Batch(dict):
            pass

        for make, read in (
            (lambda a: collections.UserDict(a=a), lambda box: box["a"]),
            (lambda a: Batch(a=[a]), lambda box: box["a"][0]),
            (lambda a: types.MappingProxyType({"a": a}), lambda box: box["a"]),
            (lambda a: types.SimpleNamespace(a=a), lambda box: box.a),
            (Pair, lambda box: box.a),
        ):
            with self.subTest(type(make(self.x)).__name__):
                model = self.add_graph(lambda b, m=make, r=read: m(r(b).clone()), (make(self.x),))
                first, second = (model(make(on_gpu(i, i, i))).result() for i in (4, 5))
                self.assertEqual((read(first).tolist(), read(second).tolist()), ([4] * 3, [5] * 3))

    def test_attributes_beside_a_containers_fields_are_each_calls_own(self):
        @dataclasses.dataclass
        class Batch:
            ids: torch.Tensor

            def __post_init__(self):
                self.mask = self.ids.clone()

        class Attributes(dict):
            def __init__(self, mask):
                super().__init__(mask=mask)
                self.__dict__ = self

        for make in (Batch, Attributes):
            model = self.add_graph(lambda b, make=make: make(b.mask.clone()), (make(self.x),))
            results = [model(make(on_gpu(i, i, i))).result() for i in (4, 5)]
            self.assertEqual([result.mask[0].item() for result in results], [4, 5])

    def test_state_in_a_container_reaches_the_caller(self):
        def delays(x, state):
            fields = state if isinstance(state, dict) else vars(state)
            result, fields["last"] = fields["last"].clone(), x.clone()
            return result

        for kind in (dict, types.SimpleNamespace):
            state = kind(last=on_gpu(0, 0, 0))
            model = self.add_closure(delays, (self.x, state), reason="in a container")
            futures = [model(on_gpu(i, i, i), state) for i in (4, 5, 6)]
            self.assertEqual([future.result()[0].item() for future in futures], [0, 4, 5])

    def test_a_module_that_returns_the_container_that_it_fills_is_a_graph(self):
        def features(batch):
            batch.update(vector=batch.pop("ids").clone())
            return batch

        model = self.add_graph(features, ({"ids": self.x},))
        self.assertEqual(model({"ids": on_gpu(4, 5, 6)}).result()["vector"].tolist(), [4, 5, 6])

    def test_a_change_that_no_example_showed_does_not_undo_a_refill(self):
        zeros = on_gpu(0, 0, 0)
        model = self.add_closure(lambda x, _: x.copy_(zeros), (self.x, object()))
        gate = self.held(model)
        future = model(self.x, object())
        self.x.copy_(on_gpu(4, 5, 6))
        gate.open()
        future.result()
        self.assertEqual(self.x.tolist(), [4, 5, 6])

    def test_a_tensor_that_is_passed_twice_is_one_tensor_to_a_module_that_changes_it(self):
        zeros = on_gpu(0, 0, 0)
        model = self.add_graph(lambda a, b: (a.copy_(zeros), b.clone())[1], (self.x, self.x + 0))
        with self.assertWarns(infill.CaptureWarning):
            self.assertEqual(model(self.x, self.x).result().tolist(), [0, 0, 0])

    def test_the_order_of_keywords_counts_only_where_the_module_can_see_it(self):
        other = on_gpu(4, 5, 6)
        named = self.add_graph(lambda b, a: b.clone(), (), {"a": self.x, "b": other})
        self.assertEqual(named(b=self.x, a=other).result().tolist(), [1, 2, 3])
        first = self.add_graph(
            lambda **k: next(iter(k.values())).clone(), (), {"b": other, "a": self.x}
        )
        self.assertEqual(first(b=other, a=self.x).result().tolist(), [4, 5, 6])

    def test_a_shape_stays_a_shape(self):
        model = self.add_graph(lambda x, s: (x.clone(), s.numel(), s), (self.x, self.x.shape))
        self.assertIsInstance(model(self.x, self.x.shape).result()[2], torch.Size)

    def test_the_default_device_holds_for_closures_too(self):
        with torch.device("cuda"):
            model = self.add_closure(lambda x: waits_then_copies(torch.empty(3).copy_(x)), self.x)
        self.assertTrue(model(self.x).result().is_cuda)

    def test_a_lone_mapping_is_keywords_only_if_it_names_the_first_parameter(self):
        for module in (lambda ids, mask: ids.clone(), lambda batch: batch["ids"].clone()):
            model = self.add_graph(module, {"ids": self.x, "mask": self.x})
            result = model({"ids": on_gpu(4, 5, 6), "mask": self.x}).result()
            self.assertEqual(result.tolist(), [4, 5, 6])

    def test_channels_last_is_kept(self):
        image = torch.arange(96.0).view(2, 3, 4, 4).to(memory_format=torch.channels_last)
        seen = []
        model = self.add_graph(lambda x: seen.append(x.stride()) or x.clone(), image.cuda())
        self.assertEqual(set(seen), {image.stride()})
        for x in (image.cuda(), image, image.contiguous()):
            result = model(x).result()
            self.assertEqual(result.stride(), image.stride())
            self.assertTrue(torch.equal(result.cpu(), image))

    def test_an_empty_input_is_taken(self):
        model = self.add_graph(lambda a, b: (a.clone(), b.clone()), (self.x, self.x[:0]))
        self.assertEqual([t.tolist() for t in model(self.x, self.x[:0]).result()], [[1, 2, 3], []])

    def test_other_shapes_and_constants_run_the_module(self):
        calls = []

        def forward(pair, *, mode):
            calls.append(mode)
            return {"first": pair[0].clone(), "rest": [pair[1].clone(), mode]}

        model = self.add_graph(forward, ([self.x, self.x],), {"mode": "fast"})
        calls.clear()
        out = model([self.x, on_gpu(4, 5, 6)], mode="fast").result()
        self.assertEqual((out["rest"][0].tolist(), out["rest"][1], calls), ([4, 5, 6], "fast", []))
        with self.assertWarnsRegex(infill.CaptureWarning, "unlike the examples") as caught:
            self.assertEqual(model([self.x, self.x], mode="slow").result()["rest"][1], "slow")
        self.assertEqual(caught.filename, __file__)
        self.assertEqual(model([on_gpu(8), self.x], mode="fast").result()["first"].tolist(), [8])
