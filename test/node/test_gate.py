"""Checks who is held and who is not, with clients on cuda.bindings whose kernels take real time."""

import signal
import time
from collections import Counter

from harness import INFILL, needs_cuda, needs_pytorch, unsanitized
from tenants import CLIENT, NodeTest, eventually

MINUTE_US = 60_000_000
# Batch work that a busy program holds gets its first launch only after 250 ms.
HELD_S = 0.03


@needs_cuda
@needs_pytorch
@unsanitized
class Holding(NodeTest):
    def busy_server(self):
        """Returns a program with a target, whose kernel runs on the default stream for a minute."""
        server = self.tenant("chat", "--p99", "5ms", kernel_us=MINUTE_US)
        server("launch()")
        return server

    def test_every_kind_of_launch_is_held_while_a_target_is_busy(self):
        kinds = {
            "default-stream": "launch()",
            "own-stream": "launch(stream=ok(cu.cuStreamCreate(1)))",
            "per-thread": "launch(stream=cu.CU_STREAM_PER_THREAD)",
            "cooperative": "ok(cu.cuLaunchCooperativeKernel(WORK, 1, 1, 1, 32, 1, 1, 0, 0, 0))",
            "graph": "ok(cu.cuGraphLaunch(ok(cu.cuGraphInstantiate("
            "graph_of(lambda s: launch(stream=s)), 0)), 0))",
            "copy": "ok(cu.cuMemcpyHtoD(allocate(4 * MiB), bytes(4 * MiB), 4 * MiB))",
            "fill": "ok(cu.cuMemsetD8Async(allocate(4 * MiB), 0, 4 * MiB, 0))",
        }
        self.busy_server()
        for name, code in kinds.items():
            with self.subTest(name):
                self.assertGreater(self.tenant(name)(f"seconds_of(lambda: {code})"), HELD_S)
                eventually(lambda name=name: self.tenants()[name]["held_s"] > HELD_S)
                self.assertEqual(self.tenants()[name]["launches"], 1)

    def test_small_copies_collectives_captures_and_targets_are_never_held(self):
        self.busy_server()
        batch, other = self.tenant("tune"), self.tenant("other", "--p99", "1s")
        batch("ok(cu.cuMemcpyHtoD(allocate(64), bytes(64), 64))")
        batch("graph_of(lambda s: launch(stream=s))")
        batch("launch(kernel('ncclDevKernel_AllReduce_Sum_f32_RING_LL')), sync()")
        other("burst(3)")
        time.sleep(0.02)
        tenants = self.tenants()
        self.assertEqual([tenants[name]["launches"] for name in ("tune", "other")], [1, 3])
        self.assertEqual([tenants[name]["held_s"] for name in ("tune", "other")], [0, 0])

    def test_a_tenant_with_several_gpus_is_never_held(self):
        batch = self.tenant("ranks", env={"TEST_DRIVER_DEVICES": "2"})
        batch("burst(), use(1), launch(kernel()), sync(), use(0)")
        self.assertIn("uses several GPUs, so it is never held", self.top()["warnings"][0])
        self.busy_server()
        batch("burst(5)")
        rows = [row for row in self.top()["tenants"] if row["name"] == "ranks"]
        self.assertEqual([(row["held_s"], row["gated"]) for row in rows], [(0, False)] * 2)

    def test_a_target_that_never_pauses_leaves_batch_work_a_trickle(self):
        self.busy_server()
        # These 20 ms of work get a 20th of the time, after a quarter of a second.
        self.assertGreater(self.tenant("tune")("seconds_of(lambda: burst(20))"), 0.3)

    def test_a_target_that_never_waits_for_its_work_still_lets_go(self):
        server, batch = self.tenant("chat", "--p99", "5ms"), self.tenant("tune")
        for stream in ("0", "cu.CU_STREAM_PER_THREAD"):
            bursts = self.tenants()["chat"]["bursts"]
            server(f"launch(stream={stream})")
            eventually(lambda bursts=bursts: self.tenants()["chat"]["bursts"] > bursts)
        self.assertGreaterEqual(self.tenants()["chat"]["p99_us"], 1000)
        batch("burst(3)")
        self.assertEqual(self.tenants()["tune"]["held_s"], 0)

    def test_batch_work_in_flight_is_bounded_only_beside_a_target(self):
        batch = self.tenant("tune", kernel_us=5000)
        batch("burst(4)")  # The proxy learns the kernel's time.
        unfinished = "[launch() for _ in range(40)] and seconds_of(sync)"
        self.assertGreater(max(batch(unfinished) for _ in range(2)), 0.1)
        self.tenant("chat", "--p99", "1ms")
        self.assertLess(min(batch(unfinished) for _ in range(2)), 0.02)

    def test_work_that_does_not_end_cannot_block_the_launch_that_it_waits_for(self):
        self.tenant("chat", "--p99", "1ms")
        batch = self.tenant("tune", kernel_us=MINUTE_US)
        self.assertLess(batch("seconds_of(lambda: [launch() for _ in range(10)])"), 30)

    def test_a_stopped_or_killed_target_holds_no_one(self):
        batch = self.tenant("tune")
        for number in (signal.SIGSTOP, signal.SIGKILL):
            with self.subTest(number.name):
                self.busy_server().send_signal(number)
                time.sleep(0.1)
                before = self.tenants()["tune"]["held_s"]
                batch("burst(5), time.sleep(0.01)")
                self.assertEqual(self.tenants()["tune"]["held_s"], before)

    def test_a_capture_survives_work_that_the_proxy_is_watching(self):
        for name, options in (("chat", ("--p99", "5ms")), ("tune", ())):
            with self.subTest(name):
                program = self.tenant(name, *options, kernel_us=20_000)
                record = "lambda s: [(launch(stream=s), time.sleep(0.002)) for _ in range(10)]"
                graph = program(f"launch(), int(graph_of({record})), sync()")[1]
                self.assertEqual(program(f"ok(cu.cuGraphGetNodes({graph}))[1]"), 10)

    def test_streams_and_contexts_may_go_while_their_work_is_watched(self):
        for name, options in (("chat", ("--p99", "5ms")), ("tune", ())):
            program = self.tenant(name, *options)
            once = "(s := ok(cu.cuStreamCreate(0)), launch(stream=s), ok(cu.cuStreamDestroy(s)))"
            self.assertEqual(program(f"len([{once} for _ in range(50)])"), 50)
            program("ok(cu.cuCtxDestroy([ok(cu.cuCtxCreate(None, 0, 0)), launch()][0]))")
            program("time.sleep(0.01), burst()")
            self.assertEqual(self.tenants()[name]["launches"], 52)

    def test_a_burst_ends_at_the_wait_that_drains_it(self):
        server = self.tenant("chat", "--p99", "2ms")
        server("[burst(3) for _ in range(20)]")
        chat = self.tenants()["chat"]
        self.assertEqual((chat["launches"], chat["bursts"], chat["late_bursts"]), (60, 20, 20))
        self.assertGreaterEqual(chat["p99_us"], 3000)
        self.assertIn("GPU bursts", self.top()["latency_of"])
        self.assertIn("not the p99 that", self.infill("top", env=self.env).stdout)

    def test_time_is_reclaimed_only_beside_a_target_and_long_graphs_are_reported(self):
        batch = self.tenant("tune", kernel_us=10_000)
        batch("burst(10), time.sleep(0.01)")
        self.assertEqual(self.tenants()["tune"]["reclaimed_s"], 0)
        self.tenant("chat", "--p99", "5ms")
        batch("burst(10), time.sleep(0.01)")
        tune = self.tenants()["tune"]
        self.assertAlmostEqual(tune["reclaimed_s"], 0.1, delta=0.05)
        self.assertGreaterEqual(tune["longest_launch_us"], 9900)
        self.assertIn("which cannot be cut", self.top()["warnings"][0])


@needs_cuda
@needs_pytorch
@unsanitized
class Shares(NodeTest):
    """The test driver gives each process a card's full speed, so only the gate divides the time."""

    def launches_while_all_work(self, programs):
        for program in programs:
            program.send("forever(lambda: burst(10))")
        time.sleep(0.7)
        before = self.tenants()
        time.sleep(1.5)
        return Counter(
            {name: t["launches"] - before[name]["launches"] for name, t in self.tenants().items()}
        )

    def test_weights_divide_the_time(self):
        programs = [self.tenant(name, "--weight", name, kernel_us=4000) for name in ("3", "1")]
        launches = self.launches_while_all_work(programs)
        self.assertAlmostEqual(launches["3"] / launches["1"], 3, delta=0.9)

    def test_a_group_of_four_gets_what_one_tenant_does(self):
        programs = [self.tenant(name, "--group", "team", kernel_us=4000) for name in "abcd"]
        launches = self.launches_while_all_work([*programs, self.tenant("one", kernel_us=4000)])
        self.assertAlmostEqual(
            sum(launches[name] for name in "abcd") / launches["one"], 1, delta=0.35
        )

    def test_ten_processes_get_what_one_does(self):
        line = '"forever(lambda: burst(10)), time.sleep(600)"'
        script = f"for i in $(seq 10); do echo '{line}' | \"$@\" & done; wait"
        run = (INFILL, "run", "--name", "ten", "--", "sh", "-c", script, "sh", *CLIENT)
        self.start(*run, env={"TEST_DRIVER_KERNEL_US": "4000"})
        eventually(lambda: len(self.tenants().get("ten", {"pids": []})["pids"]) == 10)
        launches = self.launches_while_all_work([self.tenant("one", kernel_us=4000)])
        self.assertAlmostEqual(launches["ten"] / launches["one"], 1, delta=0.35)

    def test_equals_and_idle_rivals_hold_no_one(self):
        self.tenant("idle", "--weight", "100")
        self.launches_while_all_work([self.tenant(name, kernel_us=4000) for name in "ab"])
        self.assertLess(max(tenant["held_s"] for tenant in self.tenants().values()), 0.2)

    def test_a_stopped_rival_gives_up_its_share(self):
        heavy, light = self.tenant("heavy", "--weight", "1000"), self.tenant("light")
        heavy("forever(lambda: burst(10))")
        light("forever(lambda: burst(10))")
        eventually(lambda: self.tenants()["light"]["held_s"] > 0.1)
        heavy.send_signal(signal.SIGSTOP)
        self.await_launches("light", 500)  # At its former pace, that would take eight minutes.
