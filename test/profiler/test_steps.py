"""Tests how `infill profile` finds a recording's steps, and where it says their time goes."""

import json
import random

from harness import CORPUS, INFILL, ROOT, CommandTest, needs_corpus
from made_traces import Trace

DATA = ROOT / "test" / "data" / "profile"
GEMM = "gemm_128x128"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


class StepTest(CommandTest):
    def profile(self, trace, *options):
        path = self.write("trace.json", trace.text()) if isinstance(trace, Trace) else trace
        profile = self.document("profile", path, *options)
        parts = sum(time or 0 for time in profile["breakdown_us"].values())
        self.assertAlmostEqual(parts, profile["step_us"], 3)
        return profile

    def headline(self, *arguments):
        return self.infill(*arguments).stdout.splitlines()[1]

    def assert_parts(self, profile, delta=1, **expected):
        for part, time in expected.items():
            self.assertAlmostEqual(profile["breakdown_us"][part], time, delta=delta, msg=part)


class Breakdown(StepTest):
    def test_short_gaps_are_launches_and_long_ones_are_host_work(self):
        trace = Trace()
        trace.mark("ProfilerStep#1", 0, 6000)
        for start in (500, 700, 900, 4000):
            trace.launch(GEMM, start, 100)
        profile = self.profile(trace)
        self.assertEqual(profile["step_us"], 6000)
        self.assert_parts(profile, useful=400, launch=206, host=5394, sync=0, loader=0)

    def test_a_slow_operator_is_a_cost_of_launching(self):
        trace = Trace()
        trace.launch(GEMM, 0, 100)
        trace.add("cpu_op", "aten::cudnn_convolution", 100, 3000)
        trace.launch(GEMM, 3000, 100)
        profile = self.profile(trace)
        self.assert_parts(profile, launch=2900, host=0)
        self.assertEqual(profile["kernels"][0]["operators"], ["aten::cudnn_convolution"])

    def test_the_loader_counts_only_while_the_gpu_waits_and_only_on_the_launching_thread(self):
        trace = Trace()
        for step in range(2):
            start = 10_000 * step
            trace.mark(f"ProfilerStep#{step}", start, 10_000)
            trace.mark(LOADER, start, 7000)
            trace.launch(GEMM, start + 7003, 4997)  # This runs on into the next step's loader.
        trace.mark(LOADER, 0, 30_000, thread=2)
        profile = self.profile(trace)
        self.assert_parts(profile, loader=(7000 + 5000) / 2, host=0)
        self.assertEqual(profile["advice"][0]["kind"], "loader")
        self.assertAlmostEqual(profile["advice"][0]["gain"], 11_000 / 5000)
        self.assertIn("7.00 ms a step", profile["advice"][0]["evidence"])

    def synchronised(self, blocked):
        """Returns a step that waits `blocked` for its first kernel, and then works for 2 ms."""
        trace = Trace()
        trace.mark("ProfilerStep#1", 0, 6103)
        trace.launch(GEMM, 3, 3997)
        trace.add("python_function", "train.py(42): main", 0, 6000)
        trace.add("cpu_op", "aten::item", 3990 - blocked, blocked + 20)
        trace.add("cpu_op", "aten::_local_scalar_dense", 3995 - blocked, blocked + 10)
        trace.call("cudaStreamSynchronize", 4000 - blocked, blocked)
        trace.launch(GEMM, 6003, 100)
        return self.profile(trace)

    def test_a_synchronisation_costs_the_host_work_that_it_keeps_from_overlapping(self):
        profile = self.synchronised(3900)
        self.assert_parts(profile, sync=2000, host=0)
        advice = profile["advice"][0]
        self.assertEqual(advice["kind"], "sync")
        self.assertIn("aten::item (cudaStreamSynchronize) in train.py(42): main", advice["text"])
        self.assert_parts(self.synchronised(300), sync=300, host=1700)

    def test_a_copy_that_blocks_is_a_synchronisation(self):
        trace = Trace()
        trace.launch(GEMM, 3, 3997)
        trace.call("cudaMemcpyAsync", 10, 4000)
        trace.add("gpu_memcpy", "Memcpy DtoH", 4000, 10, device=0, correlation=trace.calls)
        trace.launch(GEMM, 6013, 100)
        self.assert_parts(self.profile(trace), sync=2000, copies=10)

    def test_queued_work_that_waits_for_another_stream_is_no_launch_gap(self):
        trace = Trace()
        trace.launch(GEMM, 3, 97)
        trace.launch(GEMM, 900, 100, called=10)
        profile = self.profile(trace)
        self.assert_parts(profile, sync=800, launch=0)
        self.assertFalse({"sync", "capture"} & {advice["kind"] for advice in profile["advice"]})

    def test_overlapping_kernels_count_once(self):
        profile = self.profile(DATA / "overlapping.json")
        self.assertEqual(profile["busy_us"], 550)
        self.assert_parts(profile, useful=501.5, idle_sms=48.5)
        self.assertLess(profile["wasted_share"], 0.1)

    def test_the_parts_cover_any_trace_once_and_survive_saving(self):
        for seed in range(8):
            chance, trace, covered = random.Random(seed), Trace(), set()
            for step in range(4):
                trace.mark(f"ProfilerStep#{step}", 1000 * step, 1000)
                for _ in range(6):
                    called = 1000 * step + chance.randrange(1, 990)
                    start, length = called + chance.randrange(3, 400), chance.randrange(1, 300)
                    name = chance.choice([GEMM, "norm", "ncclDevKernel_AllReduce"])
                    trace.launch(name, start, length, called, blocks=chance.choice([4, 200]))
                    covered.update(range(start, start + length))
                trace.call("cudaStreamSynchronize", 1000 * step + 500, chance.randrange(400))
            profile = self.profile(trace, "-o", "saved")
            self.assertAlmostEqual(4 * profile["step_us"], max(4000, max(covered) + 1), 3)
            busy = ("useful", "idle_sms", "communication")
            self.assertAlmostEqual(
                4 * sum(profile["breakdown_us"][p] for p in busy), len(covered), 3
            )
            self.assertEqual(self.profile("saved"), profile)

    def test_a_profile_of_the_first_release_gets_a_breakdown_from_its_gaps(self):
        profile = self.profile(ROOT / "test" / "data" / "e9c67c0" / "profile.json")
        self.assertIsNone(profile["breakdown_us"]["sync"])
        self.assertGreater(profile["breakdown_us"]["useful"], 0)


class Requests(StepTest):
    def test_vllms_marker_makes_a_step_of_many_piecewise_graphs(self):
        profile = self.profile(DATA / "piecewise-graphs.json")
        self.assertEqual((profile["requests"], profile["left_out_share"]), (2, 0))
        self.assert_parts(profile, useful=1600)
        report = self.document("predict", DATA / "piecewise-graphs.toml", "--policy", "streams")
        self.assertEqual(report["policies"][0]["verdict"], "overloaded")

    def test_piecewise_graphs_without_a_marker_are_not_requests(self):
        text = (DATA / "piecewise-graphs.json").read_text().replace("execute_context", "other")
        profile = self.profile(self.write("bare.json", text.replace("_generation_", "")))
        self.assertEqual((profile["requests"], profile["left_out_share"]), (1, 0))

    def test_an_engines_step_includes_the_sampling_after_its_marker(self):
        for marker in (
            "execute_new_1_cached_7",
            "execute_context_0(0)_generation_8(8)",
            "execute_16_context_0(sq0sk0)_generation_16(sq16sk8193)",
            "gpu_model_runner: forward",
            "step[DECODE bs=16]",
            "scheduler.run_batch",
            "[Executor] _forward_step 7: 0 ctx reqs, 8 gen reqs",
        ):
            trace = Trace()
            trace.mark("ProfilerStep#0", 0, 3000)
            for start in (0, 1000, 2000):
                trace.mark(marker, start, 500)
                trace.mark("step[DRAFT bs=16]", start + 1, 100)
                trace.launch(GEMM, start + 10, 400)
                trace.launch("argmax", start + 600, 100)
            profile = self.profile(trace)
            self.assertEqual((profile["requests"], profile["left_out_share"]), (3, 0), marker)

    @staticmethod
    def model(trace, time, layers=12, length=1):
        """Adds a forward pass: an embedding, equal layers, and a head."""
        time = trace.launch("embed", time, 10)
        for _ in range(layers):
            time = trace.launch(GEMM, time + 5, 50)
            time = trace.launch("attention", time + 5, 20, blocks=length)
            time = trace.launch("norm", time + 5, 10)
        return trace.launch("head", time + 5, 30)

    def test_without_markers_the_loop_is_found_and_start_up_is_left_out(self):
        for grows in (False, True):
            trace, time = Trace(), 0
            for _ in range(30):
                time = trace.launch("init_weights", time + 5, 100)
            for step in range(10):
                time = self.model(trace, time + 300, length=1 + step * grows)
            profile = self.profile(trace)
            self.assertEqual(profile["requests"], 10)
            self.assertAlmostEqual(profile["step_us"], 1185 + 300, delta=1)
            self.assertAlmostEqual(profile["left_out_share"], 3000 / 13_000, 4)
            self.assertRegex(self.headline("profile", "trace.json"), "leaves out 23%.*--range")
        self.assertRegex(
            self.headline("predict", "trace.json", "--policy", "serial"), "23%.*--range"
        )
        self.assertRegex(self.headline("plan", "trace.json", "--duration", "20ms"), "23%.*--range")
        whole = self.profile(trace, "--range", "all")
        self.assertEqual((whole["requests"], whole["left_out_share"]), (1, 0))

    def test_a_slow_first_step_is_start_up(self):
        trace, time = Trace(), 0
        for step in range(5):
            time = trace.launch("load", time + 300, 10)
            time = self.model(trace, time + (50_000 if step == 0 else 5))
        self.assertEqual(self.profile(trace)["requests"], 4)

    def test_a_models_layers_are_not_steps(self):
        trace = Trace()
        self.model(trace, 10, layers=48)
        self.assertEqual(self.profile(trace)["requests"], 1)

    def test_a_servers_pause_is_in_no_step(self):
        trace = Trace()
        for start in (0, 120, 240, 1e6, 1e6 + 120):
            trace.mark("step[DECODE bs=1]", start, 110)
            trace.launch(GEMM, start + 5, 100)
        profile = self.profile(trace)
        self.assertEqual(profile["step_us"], 116)
        self.assertIn("idle for 1.00 s in pauses", profile["warnings"][0])

    def test_stalls_that_keep_coming_back_are_no_pauses(self):
        for shows_loader in (False, True):
            trace, time = Trace(), 0
            for step in range(16):
                stall = 40_000 if step % 4 == 3 else 0
                if shows_loader:
                    trace.mark(LOADER, time, stall)
                time = self.model(trace, time + stall + 300)
            part = "loader" if shows_loader else "host"
            self.assert_parts(self.profile(trace), delta=300, **{part: 10_000})

    def test_one_slow_step_is_pointed_out(self):
        trace = Trace()
        for start, length in ((0, 9000), (9000, 200), (9200, 200)):
            trace.mark("ProfilerStep#1", start, length)
            trace.launch(GEMM, start + 5, 100)
        self.assertIn("the median step takes 200 us", self.profile(trace)["warnings"][0])


class Completeness(StepTest):
    def test_launch_calls_without_kernels_make_a_trace_incomplete_and_no_target_met(self):
        profile = self.profile(DATA / "lost-kernels.json", "--device", "h100")
        self.assertFalse(profile["complete"])
        self.assertIn("15 of 20 launch calls", profile["warnings"][0])
        self.assertEqual(profile["advice"], [])
        scenario = DATA / "lost-kernels.toml"
        (policy,) = self.document("predict", scenario, "--policy", "streams")["policies"]
        verdicts = (policy["verdict"], policy["targets_met"], policy["tenants"][0]["target_met"])
        self.assertEqual(verdicts, ("untested", None, None))
        self.assertNotRegex(self.infill("predict", scenario).stdout, r"\bmet\b|meets")
        plan = self.document("plan", scenario)
        self.assertEqual((plan["suffices"], plan["modes"][0]["targets_met"]), (None, None))
        self.assertNotIn("serves every", self.headline("plan", scenario))

    def with_calls(self, *calls):
        trace = Trace()
        trace.launch(GEMM, 10, 50)
        trace.launch(GEMM, 500, 50)
        for call in calls:
            trace.call(*call)
        return self.profile(trace)["complete"]

    def test_launches_that_the_end_cut_off_are_not_lost(self):
        self.assertTrue(self.with_calls(("cudaLaunchKernel", 520), ("cudaLaunchKernel", 600)))
        self.assertFalse(self.with_calls(("cudaLaunchKernel", 520), ("cudaDeviceSynchronize", 600)))
        self.assertFalse(self.with_calls(("cudaLaunchKernel", 520), ("cudaStreamSynchronize", 600)))
        self.assertFalse(self.with_calls(("cudaLaunchKernel", 2e6)))
        self.assertFalse(self.with_calls(("cudaLaunchKernel", 100)))

    def test_calls_that_run_no_kernel_are_not_lost(self):
        capture = [("cudaStreamBeginCapture", 90), ("cudaLaunchKernel", 100)]
        self.assertTrue(self.with_calls(*capture, ("cudaStreamEndCapture", 110)))
        self.assertTrue(self.with_calls(("cudaLaunchHostFunc", 100)))
        self.assertTrue(
            self.with_calls(("cuLaunchKernel", 497.5, 1))
        )  # The runtime's call made it.

    def test_times_on_a_green_context_are_a_point_on_the_curve(self):
        profile = self.profile(DATA / "green-16.sqlite", "-o", "saved")
        (kernel,) = profile["kernels"]
        self.assertEqual(profile["source"], "estimated")
        self.assertIn({"sms": 16, "duration_us": 6600}, kernel["scaling"])
        self.assertTrue(6600 * 16 / 132 <= kernel["duration_us"] < 1000)
        self.assertEqual(self.profile("saved"), profile)


class SeveralGpus(StepTest):
    def test_a_collective_is_communication_and_no_waste(self):
        profile = self.profile(DATA / "collective.json")
        self.assert_parts(profile, communication=800, useful=200, idle_sms=0)
        self.assertEqual((profile["wasted_share"], profile["advice"]), (0, []))
        self.assertIsNone(profile["gpus"])
        collective = next(kernel for kernel in profile["kernels"] if kernel["is_collective"])
        self.assertEqual((collective["needed_sms"], collective["waste_cause"]), (132, None))

    def test_two_jobs_collectives_gain_nothing_from_running_together(self):
        trace = Trace()
        trace.launch("ncclDevKernel_AllReduce", 0, 800, blocks=8)
        path = self.write("rank.json", trace.text())
        for policy in self.document("predict", path, path)["policies"]:
            self.assertLess(policy["work_rate"], 1.02, policy["name"])
            self.assertNotEqual(policy["tenants"][0]["limited_by"], "saturated")

    def test_collectives_are_known_by_their_functions_names(self):
        names = {
            "void vllm::cross_device_reduce_1stage<__half, 8>(vllm::RankData*)": True,
            "void deep_ep::intranode::dispatch<8>(int4*)": True,
            "void (anonymous namespace)::one_shot_all_reduce_kernel<float>(float*)": True,
            "void at::native::reduce_kernel<512, AllReduceOp>(int)": False,
            "triton_poi_fused_all_reduce_add_0": False,
            "flash_fwd_mla_combine_kernel": False,
            "small_reduce_kernel": False,
            "twoShotAllReduceKernel": True,
        }
        trace = Trace()
        for number, name in enumerate(names):
            trace.launch(name, 100 * number, 50)
        kernels = self.profile(trace)["kernels"]
        self.assertEqual({kernel["name"]: kernel["is_collective"] for kernel in kernels}, names)

    def test_plan_counts_busy_devices_and_ranks(self):
        self.assertEqual(self.profile(DATA / "four-gpus.json")["gpus"], 4)
        plan = self.document("plan", DATA / "four-gpus.toml")
        self.assertEqual({mode["gpus"] for mode in plan["modes"]}, {4})

        trace = Trace()
        trace.launch(GEMM, 0, 100)
        trace.members["distributedInfo"] = {"rank": 3, "world_size": 8}
        self.assertEqual(self.profile(trace, "-o", "rank")["gpus"], 8)
        tenant = '[[tenant]]\nname = "{}"\nworkload = "rank"\nrate = 10\nmemory = "1Gi"\n{}\n'
        scenario = self.write("s.toml", tenant.format("job", "") + tenant.format("one", "gpus = 1"))
        plan = self.document("plan", scenario, "--mode", "mig", "--export", "out", "--price", "2")
        mig = next(mode for mode in plan["modes"] if mode["name"] == "mig")
        self.assertEqual((mig["gpus"], mig["gpus_saved"], mig["cost_per_hour"]), (9, 0, 18))
        self.assertEqual(mig["placement"], [["job"]] * 8 + [["one"]])
        self.assertIn("count: 8", (self.folder / "out" / "workloads.yaml").read_text())


class Compare(StepTest):
    def test_shows_the_change_by_part_and_by_kernel(self):
        before, after = Trace(), Trace()
        for step in range(2):
            before.mark(f"ProfilerStep#{step}", 1000 * step, 1000)
            before.launch(GEMM, 1000 * step + 3, 97)
            before.launch("add", 1000 * step + 500, 50)
        after.mark("ProfilerStep#0", 0, 125)
        after.launch(GEMM, 3, 120, blocks=2112)
        self.infill("profile", self.write("before.json", before.text()), "-o", "saved")
        for earlier in ("before.json", "saved"):
            profile = self.profile(after, "--compare", earlier, "--range", "Profiler*")
            self.assertEqual((profile["before"]["step_us"], profile["step_us"]), (1000, 125))
            changes = [
                (k["name"], k["before_us"], k["after_us"]) for k in profile["kernel_changes"]
            ]
            self.assertEqual(changes, [("add", 50, 0), (GEMM, 97, 120)])
        page = self.infill("profile", "trace.json", "--compare", "saved").stdout
        self.assertIn("8.00 times as fast", page)
        self.assertRegex(page, r"waiting for launches +403 us +3.00 us +-400 us")
        before.events = [event for event in before.events if event["cat"] != "user_annotation"]
        before.launch("more", 3000, 10)
        self.write("whole.json", before.text())
        self.assertIn(
            "divided alike", self.headline("profile", "trace.json", "--compare", "whole.json")
        )
        self.assert_refused(["profile", "trace.json", "--compare", "absent"], "--compare: absent")
        self.assert_refused(["profile", "trace.json", "--compare", "saved", "-o", "saved"], "input")


class Advice(StepTest):
    def test_a_cause_without_counters_is_a_guess(self):
        (kernel,) = self.profile(DATA / "register-loop.json")["kernels"]
        self.assertEqual((kernel["waste_cause"], kernel["cause_source"]), (None, "guess"))
        page = self.infill("profile", DATA / "unlisted-card.csv").stdout
        self.assertIn("bandwidth-bound (guess)", page)
        small = DATA / "ncu-default.txt"
        large = self.write("large", small.read_text().replace("(8, 1, 1)", "(8000, 1, 1)"))
        for path, source in ((small, "geometry"), (large, "counters")):
            self.assertEqual(self.document("profile", path)["kernels"][0]["cause_source"], source)

    def test_small_kernels_get_advice_whose_commands_run(self):
        trace = Trace()
        for number in range(5):
            trace.launch(GEMM, 101 * number, 100, blocks=8)
        advice = self.profile(trace)["advice"]
        self.assertEqual([one["kind"] for one in advice], ["smaller", "batch", "share"])
        self.assertAlmostEqual(advice[0]["gain"], 7, delta=0.1)
        nameless = json.loads(trace.text()) | {"deviceProperties": []}
        path = self.write("it's a trace", json.dumps(nameless))
        for line in self.infill("profile", path, "--device", "h100").stdout.splitlines():
            if "Next: " in line:
                command = line.split("Next: ")[1].replace("AFTER", "trace.json")
                self.run_program("sh", "-c", command, env={"PATH": str(INFILL.parent) + ":/bin"})

    def test_launch_gaps_are_mended_before_a_smaller_card_is_advised(self):
        advice = self.profile(DATA.parent / "model" / "eager.json", "--device", "h100")["advice"]
        self.assertEqual(advice[0]["kind"], "capture")

    def test_time_in_cudamalloc_is_named_and_no_graph_removes_it(self):
        trace = Trace()
        trace.launch(GEMM, 0, 100)
        trace.add("cpu_op", "aten::mm", 100, 9000)
        trace.call("cudaMalloc", 101, 8895)
        trace.launch(GEMM, 9000, 100)
        (advice,) = self.profile(trace)["advice"]
        self.assertIn("aten::mm (cudaMalloc)", advice["text"])

    def test_a_step_that_is_one_graph_is_not_told_to_capture(self):
        trace = Trace()
        trace.call("cudaGraphLaunch", 0)
        for number in range(20):
            trace.kernel(GEMM, 5 + 20 * number, 10)
        self.assertNotIn("capture", [one["kind"] for one in self.profile(trace)["advice"]])


@needs_corpus
class Corpus(StepTest):
    def test_bert_waits_for_launches(self):
        path = CORPUS / "kineto" / "h100_bert_small_infer.json.gz"
        profile = self.profile(path)
        self.assert_parts(profile, delta=20, launch=3600, idle_sms=125)
        self.assertEqual(profile["advice"][0]["kind"], "capture")
        self.assertEqual(profile["kernels"][0]["operators"], ["aten::addmm"])
        self.assertIn("(3.60 ms) is waiting for launches", self.headline("profile", path))

    def test_resnet_waits_for_its_loader(self):
        path = CORPUS / "kineto" / "v100_resnet50_train_2021.json.gz"
        self.assertEqual(self.profile(path)["advice"][0]["kind"], "loader")
        scenario = (
            f'duration = "3s"\n[[tenant]]\nname = "a"\nworkload = "{path}"\nlaunch = "recorded"'
        )
        report = self.document("predict", self.write("s.toml", scenario), "--policy", "streams")
        (tenant,) = report["policies"][0]["tenants"]
        self.assertEqual((tenant["limited_by"], tenant["capture_gain"]), ("loader", None))
        self.assertIn("175 ms a step, 69.3 ms of it in the data loader", tenant["explanation"])

    def test_steps_are_found_in_loops_and_not_in_single_passes(self):
        for name, steps in {
            "nsys/t4_power_iteration.sqlite": 43,
            "nsys/a4000_bert_b8.sqlite": 1,
            "nsys/a4000_resnet101_b8.sqlite": 1,
            "nsys/a4000_mobilenetv2_b32.csv": 1,
            "kineto/a100_particle_transformer_b2.json.gz": 1,
            "kineto/b300_sglang_qwen3moe_decode_graph.json.gz": 1,
        }.items():
            profile = self.profile(CORPUS / name)
            self.assertEqual(profile["requests"], steps, name)
            self.assertLess(profile["left_out_share"], 0.01, name)

    def test_busy_time_agrees_with_holistic_trace_analysis(self):
        # The figures are its compute, non-compute and idle times, from bench/speed/against_hta.py.
        path = CORPUS / "kineto" / "unknown_sampled_train_overlap.json.gz"
        parts = self.profile(path, "--range", "all", "--device", "a100-80gb")["breakdown_us"]
        self.assertAlmostEqual(parts["useful"] + parts["idle_sms"], 210_320, delta=1)
        self.assertAlmostEqual(parts["communication"] + parts["copies"], 337_336, delta=1)
        idle = sum(parts[part] for part in ("launch", "sync", "loader", "host"))
        self.assertAlmostEqual(idle, 675_191, delta=1)
