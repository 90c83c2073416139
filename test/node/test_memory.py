"""Checks guarantees and limits, with clients on cuda.bindings that share one card's memory."""

import json
import os
import signal
import sys

from harness import INFILL, needs_cuda, needs_pytorch, unsanitized
from tenants import CLIENT, NO_MEMORY, GiB, MiB, NodeTest, eventually

CHILD = "__import__('subprocess').run({}, input={!r}, text=True, capture_output=True).stdout"
NVML = """
import ctypes
nvml, device = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
first, second = (ctypes.c_ulonglong * 3)(), (ctypes.c_ulonglong * 5)()
nvml.nvmlInit_v2()
nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device))
nvml.nvmlDeviceGetMemoryInfo(device, first)
nvml.nvmlDeviceGetMemoryInfo_v2(device, second)
print(*(size >> 30 for size in [*first, *second[1:]]))
"""


def in_child(program, code):
    """Has a new process of the program's tenant evaluate the code."""
    output = program(CHILD.format([str(word) for word in CLIENT], f'"{code}"\n'))
    return json.loads(output)["value"]


@needs_cuda
@needs_pytorch
@unsanitized
class Limits(NodeTest):
    def test_every_kind_of_allocation_counts_until_it_is_freed(self):
        kinds = {
            "plain": ("ok(cu.cuMemAlloc({}))", "cu.cuMemFree({})"),
            "pitched": ("ok(cu.cuMemAllocPitch(4000, {} // 4096, 4))[0]", "cu.cuMemFree({})"),
            "managed": ("ok(cu.cuMemAllocManaged({}, 1))", "cu.cuMemFree({})"),
            "array": ("array({})", "cu.cuArrayDestroy({})"),
            "physical": ("physical({})", "cu.cuMemRelease({})"),
            "pool": (
                "ok(cu.cuMemAllocAsync({}, 0))",
                "(cu.cuMemFreeAsync({}, 0), sync(),"
                " cu.cuMemPoolTrimTo(ok(cu.cuDeviceGetDefaultMemPool(0)), 0))[2]",
            ),
            "graph": (
                "ok(cu.cuGraphInstantiate(graph_of(lambda s: ok(cu.cuMemAllocAsync({}, s))), 0))",
                "cu.cuGraphExecDestroy({})",
            ),
        }
        program = self.tenant("tune", "--memory-limit", "3Gi")
        for refusals, (name, (make, free)) in enumerate(kinds.items(), 1):
            with self.subTest(name):
                made = program(f"int({make.format(2 * GiB)})")
                self.assertEqual(self.used("tune"), 2 * GiB)
                self.assertEqual(program(make.format(2 * GiB)), NO_MEMORY)
                self.assertEqual(program(f"ok({free.format(made)})"), [])
                memory = self.tenants()["tune"]["memory"]
                self.assertEqual((memory["used"], memory["refused"]), (0, refusals))

    def test_the_limit_shows_as_the_size_of_the_card(self):
        program = self.tenant("chat", "--memory", "40Gi")
        program("allocate(10 * GiB)")
        self.assertEqual(program("ok(cu.cuMemGetInfo())"), [30 * GiB, 40 * GiB])
        self.assertEqual(program("ok(cu.cuDeviceTotalMem(0))"), 40 * GiB)
        shown = program(CHILD.format([sys.executable, "-"], NVML))
        self.assertEqual(shown.split(), ["40", "30", "10", "40", "0", "30", "10"])
        # vLLM sizes its cache from what is free, and must then be able to have all of it.
        self.assertIsNotNone(program("allocate(ok(cu.cuMemGetInfo())[0])"))
        self.assertIsNone(program("allocate(1)"))
        self.assertEqual(self.tenant("free")("ok(cu.cuMemGetInfo())"), [40 * GiB, 80 * GiB])

    def test_absurd_sizes_and_failed_calls_leave_no_charge(self):
        program = self.tenant("tune", "--memory-limit", "200Gi")
        for size in ("2**64 - 1", "2**63", "100 * GiB"):
            self.assertIsNone(program(f"allocate({size})"))
        self.assertEqual(self.used("tune"), 0)

    def test_physical_memory_lasts_until_it_is_released_and_unmapped(self):
        program = self.tenant("tune", "--memory-limit", "4Gi")
        base = program("int(ok(cu.cuMemAddressReserve(2 * GiB, 0, 0, 0)))")
        for offset in (0, GiB):
            mapping = f"ok(cu.cuMemMap({base + offset}, GiB, 0, h, 0))"
            program(f"(h := physical(GiB), {mapping}, ok(cu.cuMemRelease(h)))")
        program(f"ok(cu.cuMemRelease(ok(cu.cuMemRetainAllocationHandle({base}))))")
        self.assertEqual(self.used("tune"), 2 * GiB)
        program(f"ok(cu.cuMemUnmap({base}, 2 * GiB))")
        self.assertEqual(self.used("tune"), 0)

    def test_physical_memory_on_the_host_is_not_counted(self):
        program = self.tenant("tune", "--memory-limit", "1Gi")
        self.assertEqual(program("ok(cu.cuMemRelease(physical(2 * GiB, on_device=False)))"), [])
        self.assertEqual(self.used("tune"), 0)

    def test_a_graph_counts_only_the_largest_allocation_that_it_frees(self):
        program = self.tenant("tune", "--memory-limit", "3Gi")
        record = (
            "lambda s: [cu.cuMemFreeAsync(ok(cu.cuMemAllocAsync(2 * GiB, s)), s) for _ in 'abc']"
        )
        for _ in range(2):
            self.assertIsInstance(program(f"ok(cu.cuGraphInstantiate(graph_of({record}), 0))"), int)
        self.assertEqual(self.used("tune"), 2 * GiB)

    def test_what_a_pool_keeps_unused_is_given_back_before_anything_is_refused(self):
        program = self.tenant("tune", "--memory-limit", "3Gi")
        cycle = "ok(cu.cuMemFreeAsync(ok(cu.cuMemAllocAsync(2 * GiB, 0)), 0)), sync()"
        self.assertEqual(program(f"len([({cycle}) for _ in range(1000)])"), 1000)
        self.assertEqual(self.used("tune"), 2 * GiB)
        self.assertIsNotNone(program("allocate(3 * GiB)"))
        self.assertEqual(self.tenants()["tune"]["memory"]["refused"], 0)

    def test_a_pool_that_outgrows_the_limit_is_trimmed_and_its_excess_cannot_be_used(self):
        program = self.tenant("tune", "--memory-limit", "3Gi", kernel_us=300_000)
        allocation = "ok(cu.cuMemAllocAsync(2 * GiB, 0))"
        # The free waits behind a kernel, so the pool cannot reuse that memory for the next block.
        program(f"(first := {allocation}, launch(), cu.cuMemFreeAsync(first, 0))")
        self.assertIsInstance(program(allocation), int)
        self.assertEqual(program(allocation), NO_MEMORY)
        program("sync()")
        eventually(lambda: self.used("tune") == 2 * GiB)

    def test_a_destroyed_context_takes_its_memory_with_it(self):
        program = self.tenant("tune", "--memory-limit", "3Gi")
        program(
            "allocate(GiB), ok(cu.cuCtxDestroy([ok(cu.cuCtxCreate(None, 0, 0)), allocate(GiB)][0]))"
        )
        self.assertEqual(self.used("tune"), GiB)
        program("use(0), ok(cu.cuDevicePrimaryCtxRelease(0))")  # It is still retained once.
        self.assertEqual(self.used("tune"), GiB)
        for end in ("cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxReset"):
            program(f"ok(cu.{end}(0))")
            self.assertEqual(self.used("tune"), 0)
            program("use(0), allocate(GiB)")

    def test_the_context_counts_once_nvml_has_shown_it(self):
        program = self.tenant(
            "tune", "--memory-limit", "2Gi", env={"TEST_DRIVER_CONTEXT_MIB": "512"}
        )
        self.assertEqual(self.used("tune"), 512 * MiB)
        self.assertIsNone(program("allocate(2 * GiB)"))
        self.assertIsNotNone(program("allocate(1536 * MiB)"))

    def test_of_two_threads_that_want_most_of_the_limit_exactly_one_gets_it(self):
        program = self.tenant("tune", "--memory-limit", "1Gi")
        pool = "__import__('concurrent.futures').futures.ThreadPoolExecutor(2)"
        both = f"list({pool}.map(lambda _: use(0) and allocate(600 * MiB), 'ab'))"
        self.assertEqual(program(both).count(None), 1)

    def test_the_limit_covers_child_processes_with_or_without_a_daemon(self):
        program = self.tenant("tune", "--memory-limit", "3Gi")
        program("allocate(2 * GiB)")
        for has_daemon in (True, False):
            with self.subTest(has_daemon=has_daemon):
                if not has_daemon:
                    self.daemon.end()
                self.assertIsNone(in_child(program, "allocate(2 * GiB)"))
                self.assertIsNotNone(in_child(program, "allocate(GiB)"))
                # The child's memory went with it, and its exit did not clear its parent's.
                self.assertEqual(program("ok(cu.cuMemGetInfo())"), [GiB, 3 * GiB])


@needs_cuda
@needs_pytorch
@unsanitized
class Guarantees(NodeTest):
    def test_only_what_no_one_is_guaranteed_is_lent(self):
        owner = self.tenant("chat", "--memory", "60Gi")
        for name, options in (("tune", ()), ("other", ("--p99", "5ms"))):
            borrower = self.tenant(name, *options)
            self.assertIsNone(borrower("allocate(21 * GiB)"))
            self.assertIsNotNone(borrower("allocate(10 * GiB)"))
        self.assertIsNone(borrower("allocate(MiB)"))
        self.assertIsNotNone(owner("allocate(60 * GiB)"))

    def test_a_guarantee_holds_before_its_program_has_touched_the_gpu(self):
        self.start(INFILL, "run", "--name", "slow", "--memory", "70Gi", "--", "sleep", "600")
        eventually(lambda: "slow" in self.tenants())
        self.assertIsNone(self.tenant("tune")("allocate(11 * GiB)"))

    def test_a_guarantee_outlasts_a_launcher_and_a_daemon_and_ends_with_the_last_process(self):
        launcher = ("sh", "-c", "sleep 600 & echo $!")
        program = self.start(INFILL, "run", "--name", "slow", "--memory", "70Gi", "--", *launcher)
        server = int(program.stdout.readline())
        try:
            program.wait()
            for _ in range(2):
                self.run_tenant("--memory", "11Gi", "--", "true", code=2)
                self.daemon.end()
                self.daemon = self.start_daemon()
                eventually(lambda: "slow" in self.tenants())
        finally:
            os.kill(server, signal.SIGKILL)
        eventually(lambda: not self.tenants())

    def test_a_guarantee_is_taken_from_a_daemon_that_starts_later(self):
        later = {"INFILL_SOCKET": str(self.write("folder", "") / "socket")}
        program = self.start(INFILL, "run", "--memory", "70Gi", "--", "sleep", "600", env=later)
        eventually(lambda: "runs ungated" in program.printed())
        (self.folder / "folder").unlink()
        self.env |= later
        self.start_daemon()
        eventually(lambda: [t["memory"]["guaranteed"] for t in self.top()["tenants"]] == [70 * GiB])

    def test_a_guarantee_that_cannot_be_kept_is_refused_before_the_program_starts(self):
        self.tenant("chat", "--memory", "50Gi")
        outsider = self.start(*CLIENT)
        outsider("allocate(10 * GiB)")
        result = self.run_tenant("--name", "late", "--memory", "30Gi", "--", "echo", "ran", code=2)
        self.assertEqual(result.stdout, "")
        self.assertRegex(
            result.stderr,
            '"late": memory: 30Gi cannot be guaranteed.*at most 20Gi.*10Gi that is taken outside',
        )
        self.assertEqual(list(self.tenants()), ["chat"])

    def test_a_killed_tenant_gives_back_its_memory_and_a_stopped_one_keeps_it(self):
        owner, borrower = self.tenant("chat", "--memory", "60Gi"), self.tenant("tune")
        owner("allocate(30 * GiB)")
        owner.send_signal(signal.SIGSTOP)
        self.assertIsNone(borrower("allocate(30 * GiB)"))
        owner.end()
        self.assertIsNotNone(borrower("allocate(80 * GiB)"))

    def test_guarantees_come_back_with_the_next_daemon(self):
        self.tenant("chat", "--memory", "60Gi")("allocate(GiB)")
        self.daemon.end()
        self.start_daemon()
        self.run_tenant("--memory", "30Gi", "--", "true", code=2)
        memory = self.tenants()["chat"]["memory"]
        self.assertEqual((memory["used"], memory["guaranteed"]), (GiB, 60 * GiB))

    def test_a_stopped_daemon_stops_no_one_and_its_last_word_holds(self):
        owner = self.tenant("chat", "--p99", "5ms", "--memory", "60Gi")
        borrower = self.tenant("tune")
        self.daemon.send_signal(signal.SIGSTOP)
        self.assertIsNotNone(owner("burst(3) or allocate(60 * GiB)"))
        self.assertIsNone(borrower("burst(3) or allocate(21 * GiB)"))
        self.assertIsNotNone(borrower("allocate(20 * GiB)"))
        self.daemon.send_signal(signal.SIGCONT)
        self.assertEqual([self.used("chat"), self.used("tune")], [60 * GiB, 20 * GiB])
