"""Tests the waits that could hang a program."""

from programs import ProgramTest


class Waits(ProgramTest):
    def test_a_closure_that_waits_on_its_own_tenant_raises(self):
        program = """
        async def wait(future):
            await future

        with infill.Scheduler() as gpu:
            tenant = gpu.add_tenant()
            behind = []

            def later():
                behind.append(tenant.submit(lambda _: 1))
                return behind[-1]

            for closure in (
                lambda _: later().result(),
                lambda _: later().result(1000),
                lambda _: later().exception(),
                lambda _: asyncio.run(wait(later())),
                lambda _: tenant.warm_up(print),
                lambda _: gpu.close(),
                lambda _: tenant.leave().result(),
            ):
                print(type(tenant.submit(closure).exception()).__name__)
            print(sum(future.result() for future in behind))
        """
        self.check(program, says="InputError " * 7 + "4")

    def test_a_blocked_callback_delays_no_other_tenants_callback_or_await(self):
        program = """
        async def wait(future):
            return await future

        with infill.Scheduler() as gpu:
            unblock, blocked = threading.Event(), threading.Semaphore(0)
            for _ in range(8):
                tenant = gpu.add_tenant()
                gate = occupy(tenant)
                future = tenant.submit(lambda _: None)
                future.add_done_callback(lambda _: blocked.release() or unblock.wait())
                gate.set()
                future.result()  # The blocked callback must not run on this waiting thread.
                blocked.acquire()
            other = gpu.add_tenant()
            once_main_is_in("select", occupy(other).set)
            future = other.submit(lambda _: "awaited")
            future.add_done_callback(lambda _: print("called"))
            print(asyncio.run(wait(future)))
            unblock.set()
        """
        self.check(program, says="called awaited")
