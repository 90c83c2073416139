"""Starts a daemon and tenants on the test driver, as a user would."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from harness import BUILD, INFILL, TEST_DRIVER, TORCH_PYTHON, CommandTest

MiB, GiB = 1 << 20, 1 << 30
CLIENT = (TORCH_PYTHON, "-B", Path(__file__).with_name("client.py"))
PROXY = BUILD / "lib" / "infill" / "libinfill_proxy.so"
NO_MEMORY = "CUDA_ERROR_OUT_OF_MEMORY"


def eventually(condition, what="the condition"):
    """Returns the first true value of `condition`. The limit only ends a test that has failed."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"{what} never came true")
        time.sleep(0.01)
    return value


class Program(subprocess.Popen):
    def send(self, code):
        self.stdin.write(json.dumps(code) + "\n")
        self.stdin.flush()

    def reply(self):
        line = self.stdout.readline()
        if not line:
            raise AssertionError("the program has ended: " + self.printed())
        return json.loads(line)["value"]

    def __call__(self, code):
        """Has client.py evaluate the code, and returns its value."""
        self.send(code)
        return self.reply()

    def printed(self):
        return self.log.read_text()

    def end(self):
        """Kills the program and all that it has started."""
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        with suppress(BrokenPipeError):
            self.stdin.close()
        self.stdout.close()


class NodeTest(CommandTest):
    """Gives each test a card and a socket of its own, and a daemon unless `has_daemon` is false."""

    has_daemon = True

    def setUp(self):
        super().setUp()
        self.socket = self.folder / "daemon.sock"
        self.env = TEST_DRIVER | {
            "INFILL_SOCKET": str(self.socket),
            "TEST_DRIVER_LENIENT": "1",
            "TEST_DRIVER_CARD": str(self.folder / "card"),
        }
        self.programs = []
        self.addCleanup(self.end_programs)
        if self.has_daemon:
            self.daemon = self.start_daemon()

    def end_programs(self):
        for program in reversed(self.programs):
            program.end()
        for program in self.programs:
            self.assertNotRegex(program.printed(), "violation|Sanitizer|runtime error")

    def start(self, *command, env=None):
        log = self.folder / f"program-{len(self.programs)}.log"
        with log.open("w") as errors:
            program = Program(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                env=os.environ | self.env | (env or {}),
                start_new_session=True,
            )
        program.log = log
        self.programs.append(program)
        return program

    def start_daemon(self, *options):
        daemon = self.start(INFILL, "daemon", *options)
        eventually(lambda: "listening" in daemon.printed() or daemon.poll() is not None)
        self.assertIsNone(daemon.poll(), daemon.printed())
        return daemon

    def tenant(self, name, *options, kernel_us=1000, env=None):
        """Returns client.py under `infill run`, once it has its context."""
        timing = {"TEST_DRIVER_KERNEL_US": str(kernel_us)}
        run = (INFILL, "run", "--name", name, *options, "--")
        program = self.start(*run, *CLIENT, env=timing | (env or {}))
        program("0")
        return program

    def run_tenant(self, *arguments, env=None, **options):
        return self.infill("run", *arguments, env=self.env | (env or {}), **options)

    def top(self):
        return self.document("top", env=self.env)

    def tenants(self):
        return {tenant["name"]: tenant for tenant in self.top()["tenants"]}

    def used(self, name):
        return self.tenants()[name]["memory"]["used"]

    def await_launches(self, name, count):
        """Waits until the tenant has made `count` more launches."""
        goal = self.tenants()[name]["launches"] + count
        eventually(lambda: self.tenants()[name]["launches"] >= goal, f"{name}'s progress")
