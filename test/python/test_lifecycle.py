"""Tests the package over the life of a process: import, exit, Ctrl-C and fork."""

import os
import signal

from programs import ProgramTest


class Exit(ProgramTest):
    # This fake clock advances an hour at each reading, so any finite timeout expires at once.
    HOURS_PASS = """
        import itertools, types
        infill._c.time = types.SimpleNamespace(monotonic=itertools.count(0, 3600).__next__)
        """

    def test_a_with_block_finishes_its_backlog_however_long_that_takes(self):
        program = """
        with infill.Scheduler() as gpu:
            tenant = gpu.add_tenant()
            once_main_is_in("__exit__", occupy(tenant).set)
            futures = [tenant.submit(lambda _: 1) for _ in range(20)]
        print(sum(future.result() for future in futures))
        """
        self.check(self.HOURS_PASS + program, says="20")

    def test_a_program_that_never_closes_finishes_its_backlog_and_keeps_its_status(self):
        program = """
        tenant = infill.Scheduler().add_tenant()
        once_main_is_in("close", occupy(tenant).set)
        tenant.submit(lambda _: print("ran")).add_done_callback(lambda _: print("called"))
        sys.exit(7)
        """
        self.check(self.HOURS_PASS + program, says="ran called", status=7)

    def test_an_exception_that_was_only_reported_cancels_nothing(self):
        program = """
        import code, contextlib, io
        with contextlib.redirect_stderr(io.StringIO()):
            code.InteractiveInterpreter().runsource("1 / 0")
        tenant = infill.Scheduler().add_tenant()
        once_main_is_in("close", occupy(tenant).set)
        tenant.submit(lambda _: print("ran"))
        """
        self.check(program, says="ran")

    def test_an_uncaught_exception_cancels_the_backlog_and_stops_a_closure(self):
        program = """
        def spin(_):
            try:
                started.set()
                while True:
                    pass
            finally:
                print("stopped")

        started = threading.Event()
        tenant = infill.Scheduler().add_tenant()
        tenant.submit(spin)
        tenant.submit(lambda _: print("ran"))
        started.wait()
        raise KeyError
        """
        self.check(program, says="stopped", status=1, ends_with="KeyError")

    def test_a_closure_and_a_callback_that_outlive_python_leave_its_status_alone(self):
        program = """
        def refuse_to_stop(_):
            while True:
                try:
                    while True:
                        started.release()
                        time.sleep(0.0001)
                except SystemExit:
                    pass

        class SlowToDie:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        sys.slow = SlowToDie()  # Both threads then wake while Python is being torn down.
        gpu = infill.Scheduler()
        first, second = gpu.add_tenant(), gpu.add_tenant()
        started = threading.Semaphore(0)
        gate = occupy(first)
        first.submit(lambda _: None).add_done_callback(refuse_to_stop)
        gate.set()
        started.acquire()
        running = second.submit(refuse_to_stop)
        print(gpu.close(timeout=0.1), type(running.exception()).__name__)
        sys.exit(7)
        """
        self.check(program, says="False AbandonedError", status=7)

    def test_a_with_block_does_not_wait_again_for_work_that_was_given_up(self):
        program = """
        with infill.Scheduler() as gpu:
            occupy(gpu.add_tenant())
            print(gpu.close(timeout=0.01))
        """
        self.check(program, says="False")


class CtrlC(ProgramTest):
    STUCK = """
        gpu = infill.Scheduler()
        tenant = gpu.add_tenant()
        occupy(tenant)
        queued = tenant.submit(lambda _: print("ran"))
        """

    def test_ctrl_c_ends_a_program_that_waits_for_a_result(self):
        program = """
        once_main_is_in("result", press_ctrl_c)
        queued.result()
        """
        self.check(self.STUCK + program, status=-signal.SIGINT, ends_with="KeyboardInterrupt")

    def test_ctrl_c_ends_the_wait_at_the_end_of_a_with_block(self):
        program = """
        once_main_is_in("__exit__", press_ctrl_c)
        try:
            with gpu:
                pass
        finally:
            print(queued.cancelled())
        """
        self.check(
            self.STUCK + program, says="True", status=-signal.SIGINT, ends_with="KeyboardInterrupt"
        )

    def test_ctrl_c_ends_the_wait_at_the_end_of_the_program(self):
        program = """
        once_main_is_in("close", press_ctrl_c)
        """
        self.check(self.STUCK + program, status=-signal.SIGINT, ends_with="KeyboardInterrupt")

    def test_ctrl_c_interrupts_a_submit_to_a_full_queue_and_the_request_never_runs(self):
        program = """
        with infill.Scheduler() as gpu:
            tenant = gpu.add_tenant(queue=1)
            graph = graph_of(tenant)
            for submit in (lambda: tenant.submit(print), lambda: graph.submit((), (), None)):
                gate = occupy(tenant)
                once_main_is_in("submit", press_ctrl_c)
                print(failure_of(submit))
                # This time, room comes right after the signal.
                once_main_is_in("submit", press_ctrl_c, gate.set)
                print(failure_of(submit))
                # Without a signal, the submit waits for room and goes through.
                once_main_is_in("submit", occupy(tenant).set)
                print(graph.submit((), (), "through").result())
            requests = gpu.snapshot()["tenants"][0]["requests"]
            print(requests["completed"], requests["cancelled"], requests["refused"])
        """
        self.check(program, says="KeyboardInterrupt KeyboardInterrupt through " * 2 + "6 0 0")


class Fork(ProgramTest):
    SERVING = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of a fork with threads.
        gpu = infill.Scheduler()
        tenant = gpu.add_tenant()
        graph, reservation, port = graph_of(tenant), tenant.reserve(100), gpu.serve_metrics(0)
        gate = occupy(tenant)
        queued = tenant.submit(lambda _: "ran")
        queued.add_done_callback(lambda _: called.append(os.getpid()))
        called = []

        def check_the_parent():
            from http.client import HTTPConnection
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/health")
            gate.set()
            print(connection.getresponse().status, queued.result(), gpu.close(), len(called))
        """

    def test_calls_in_a_child_fail_with_the_cause(self):
        program = """
        async def wait():
            await queued

        def child():
            for call in (
                lambda: tenant.submit(print),
                lambda: graph.submit((), (), None),
                lambda: asyncio.run(wait()),
                queued.result,
                queued.cancel,
                tenant.leave,
                gpu.snapshot,
                gpu.add_tenant,
                infill.Scheduler,
            ):
                try:
                    call()
                except infill.ClosedError as error:
                    print("forked" in str(error))
            print(len(called))

        import multiprocessing
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        print(process.exitcode)
        check_the_parent()
        """
        self.check(self.SERVING + program, says="True " * 9 + "0 0 200 ran True 1")

    def test_a_child_exits_without_waiting_and_leaves_its_parent_serving(self):
        program = """
        if os.fork() == 0:
            with gpu:
                gpu._servers.clear()
                del graph, reservation, tenant, queued
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        check_the_parent()
        """
        self.check(self.SERVING + program, says="7 200 ran True 1")

    def test_a_child_that_was_forked_first_has_a_scheduler_of_its_own(self):
        program = """
        if os.fork() == 0:
            infill.Scheduler().add_tenant().submit(lambda _: print("ran"))
        else:
            print(os.wait()[1])
        """
        self.check(program, says="ran 0")


class Connections(ProgramTest):
    PROGRAM = """
        import ctypes, os, warnings
        {before}
        import infill
        print(os.environ.get("CUDA_DEVICE_MAX_CONNECTIONS"))
        assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
        with infill.Scheduler() as gpu, warnings.catch_warnings(record=True) as caught:
            for _ in range(12):
                gpu.add_tenant()
        print(any("connections" in str(warning.message) for warning in caught))
        """

    def check_import(self, says, before="", **variables):
        env = {key: value for key, value in os.environ.items() if "MAX_CONNECTIONS" not in key}
        self.check(self.PROGRAM.format(before=before), says=says, prelude="", env=env | variables)

    def test_importing_asks_for_32_connections(self):
        self.check_import("32 False")
        self.check_import("32 False", before='ctypes.CDLL("libcuda.so.1")')

    def test_a_users_own_number_is_kept(self):
        self.check_import("4 True", CUDA_DEVICE_MAX_CONNECTIONS="4")

    def test_the_warning_still_comes_if_cuda_had_started(self):
        self.check_import("None True", before='ctypes.CDLL("libcuda.so.1").cuInit(0)')
