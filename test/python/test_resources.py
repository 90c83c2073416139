"""Tests the memory and time that requests cost once they are cancelled or have failed."""

from programs import ProgramTest


class Resources(ProgramTest):
    def test_memory_for_requests_is_given_back_after_a_peak(self):
        program = """
        class Usage(ctypes.Structure):
            _fields_ = (("others", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t),
                        ("more", ctypes.c_size_t * 2), ("used", ctypes.c_size_t),
                        ("rest", ctypes.c_size_t * 2))

        usage = ctypes.CDLL(None).mallinfo2
        usage.restype = Usage

        def in_use():
            now = usage()
            return now.used + now.mapped

        with infill.Scheduler() as gpu:
            tenant = gpu.add_tenant(queue=10_000)
            gate, before = occupy(tenant), in_use()
            futures = [tenant.submit(print) for _ in range(8000)]
            peak = in_use() - before
            while futures:
                futures.pop().cancel()
            gate.set()
            while in_use() - before > peak / 5:
                time.sleep(0.1)
        """
        self.check(program)

    def test_cancelling_costs_the_same_anywhere_in_a_long_queue(self):
        program = """
        def cost(some):
            start = time.thread_time()
            assert all(future.cancel() for future in some)
            return time.thread_time() - start

        gpu = infill.Scheduler()
        tenant = gpu.add_tenant(queue=100_000)
        occupy(tenant)
        futures = [tenant.submit(print) for _ in range(60_000)]
        front = cost(futures[:2000])
        print(cost(futures[30_000:32_000]) < 3 * front, cost(futures[:-2001:-1]) < 3 * front)
        os._exit(0)
        """
        self.check(program, says="True True")

    def test_a_failed_closures_locals_are_freed_at_once_and_its_future_makes_no_cycle(self):
        program = """
        import traceback, weakref

        class Large:
            pass

        def allocate():
            large = Large()
            references.append(weakref.ref(large))
            raise MemoryError

        def closure(_):
            try:
                allocate()
            except MemoryError as error:
                raise KeyError from error

        gc.disable()
        references = []
        with infill.Scheduler() as gpu:
            future = gpu.add_tenant().submit(closure)
            text = "".join(traceback.format_exception(future.exception()))
            print(references[0](), "in allocate" in text, failure_of(lambda: future.result()))
        future = weakref.ref(future)
        print(future())
        """
        self.check(program, says="None True KeyError None")
