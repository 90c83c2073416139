"""A seeded storm of joins, forks, stops and kills, of clients and of the daemon."""

import os
import random
import signal
import time

from harness import BUILD, INFILL, needs_cuda
from tenants import GiB, NodeTest, eventually

KINDS = (
    (),
    ("--p99", "5ms"),
    ("--p99", "50ms", "--memory", "2Gi"),
    ("--weight", "3", "--memory-limit", "2Gi"),
    ("--group", "team", "--memory", "2Gi", "--memory-limit", "4Gi"),
)


@needs_cuda
class Storm(NodeTest):
    def start_busy(self, name, options, seed):
        run = (INFILL, "run", "--name", name, *options, "--")
        # The children of fork lack their parent's other threads, which the leak checker dislikes.
        env = {"TEST_DRIVER_KERNEL_US": "100", "ASAN_OPTIONS": "detect_leaks=0"}
        return self.start(*run, BUILD / "test" / "busy_program", str(seed), env=env)

    def test_those_that_live_go_on_and_nothing_is_left_of_the_rest(self):
        dice = random.Random(int(os.environ.get("INFILL_STORM_SEED", "1")))
        stayers = {"chat": KINDS[2], "tune": KINDS[3]}
        for seed, (name, options) in enumerate(stayers.items()):
            self.start_busy(name, options, seed).reply()
        visitors = []
        for step in range(int(os.environ.get("INFILL_STORM_STEPS", "200"))):
            roll = dice.random()
            if roll < 0.4 and len(visitors) < 8:
                visitors.append(self.start_busy(f"visitor-{step}", dice.choice(KINDS), step))
            elif roll < 0.65 and visitors:
                visitors.pop(dice.randrange(len(visitors))).end()
            elif roll < 0.97 and visitors:
                dice.choice(visitors).send_signal(dice.choice((signal.SIGSTOP, signal.SIGCONT)))
            elif roll >= 0.97:
                # A visitor that is just starting would otherwise start a daemon of its own.
                for visitor in visitors:
                    visitor.send_signal(signal.SIGCONT)
                    visitor.has_started = getattr(visitor, "has_started", False) or visitor.reply()
                self.daemon.end()
                self.daemon = self.start_daemon()
                eventually(lambda: stayers.keys() <= self.tenants().keys())
            time.sleep(dice.random() * 0.03)
            if step % 25 == 0:
                for name in stayers:
                    self.await_launches(name, 10)
        for visitor in visitors:
            self.assertIsNone(visitor.poll(), visitor.printed())
            visitor.end()
        eventually(lambda: self.tenants().keys() == stayers.keys())
        for name in stayers:
            self.await_launches(name, 10)
            eventually(lambda name=name: self.used(name) in (GiB, 2 * GiB))
        # Beside "chat" and "tune", which have at most 4Gi, the whole card can be promised again.
        self.start(
            INFILL,
            "run",
            "--name",
            "last",
            "--memory",
            "76Gi",
            "--",
            BUILD / "test" / "busy_program",
        ).reply()
