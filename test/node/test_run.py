"""Checks that `infill run` changes nothing about a program but its use of the GPU."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

from harness import BUILD, INFILL, needs_cuda, needs_pytorch, unsanitized
from tenants import CLIENT, NodeTest, eventually

START_DRIVER = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).cuInit(0); print(flush=True); input()"


class Options(NodeTest):
    has_daemon = False

    def test_bad_values_are_refused_before_anything_starts(self):
        for options, phrase in [
            (("--p99", "50"), "--p99"),
            (("--p99", ""), "--p99"),
            (("--memory", "40GB"), "--memory"),
            (("--memory", "2Gi", "--memory-limit", "1Gi"), "Give at least 2Gi"),
            (("--weight", "0"), "--weight"),
            (("--weight", "nan"), "--weight"),
            (("--name", "x" * 257), "--name"),
            (("--group", ""), "--group"),
            (("--name",), "its value is missing"),
        ]:
            self.assert_refused(("run", *options, "--", "echo", "ran"), phrase, env=self.env)
        self.assert_refused(("run",), "PROGRAM", env=self.env)
        self.assert_refused(("top",), "no daemon is running", env=self.env)
        self.assert_refused(("top",), "at most 107 bytes", env={"INFILL_SOCKET": "/" + "x" * 200})
        self.assert_refused(("daemon", "--metrics", "http://x"), "--metrics", env=self.env)
        self.assert_refused(("daemon", "--group", "no such"), "no group", env=self.env)
        self.assertFalse(self.socket.exists())

    def test_a_file_at_the_sockets_path_is_kept(self):
        self.socket.write_text("mine")
        self.assert_refused(("daemon",), "is no socket", env=self.env)
        self.assertEqual(self.socket.read_text(), "mine")


@needs_cuda
@unsanitized
class ThePrograms(NodeTest):
    def test_exit_code_streams_and_arguments_are_the_programs_own(self):
        result = self.run_tenant("--", "sh", "-c", 'echo "$1"; exit 7', "sh", "--name", code=7)
        self.assertEqual((result.stdout, result.stderr), ("--name\n", ""))
        self.assertIn("cannot be run", self.run_tenant("--", "no-such-program", code=2).stderr)

    def test_signals_reach_the_program(self):
        script = "trap 'exit 5' USR1; echo; while :; do sleep 0.01; done"
        for number, code in ((signal.SIGUSR1, 5), (signal.SIGTERM, -signal.SIGTERM)):
            program = self.start(INFILL, "run", "--", "sh", "-c", script)
            program.stdout.readline()
            program.send_signal(number)
            self.assertEqual(program.wait(), code)

    def test_the_program_has_the_terminal(self):
        script = "import os; print(os.tcgetpgrp(0) == os.getpid(), flush=True); input()"
        pid, terminal = pty.fork()
        if pid == 0:
            command = [INFILL, "run", "--", sys.executable, "-c", script]
            os.execve(INFILL, command, os.environ | self.env)
        self.addCleanup(os.close, terminal)
        self.assertIn(b"True", os.read(terminal, 100))
        os.write(terminal, b"\x03")
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), -signal.SIGINT)

    def test_names_default_to_the_programs_and_are_made_unique_and_safe_to_show(self):
        for options in ((), (), ("--name", "sleep"), ("--name", "a\x1b[2J\nb")):
            program = self.start(INFILL, "run", *options, "--", "sleep", "600")
            eventually(lambda pid=program.pid: [pid] in [t["pids"] for t in self.top()["tenants"]])
        self.assertEqual(list(self.tenants()), ["sleep", "sleep-2", "sleep-3", "a\x1b[2J\nb"])
        eventually(lambda: 'so this one is "sleep-3"' in self.programs[-2].printed())
        self.assertIn("a?[2J?b", self.infill("top", env=self.env).stdout)
        program.end()
        self.assertEqual(len(self.tenants()), 3)

    def test_every_name_of_the_driver_leads_to_the_proxy_but_its_path_is_reported(self):
        real = str(BUILD / "test-driver" / "libcuda.so.1")
        for name, library in (("soname", "libcuda.so.1"), ("short", "libcuda.so"), ("path", real)):
            run = (INFILL, "run", "--name", name, "--")
            program = self.start(*run, sys.executable, "-c", START_DRIVER, library)
            program.stdout.readline()
        top = self.top()
        joined = {tenant["name"] for tenant in top["tenants"] if tenant["uuid"]}
        self.assertEqual(joined, {"soname", "short"})
        (outsider,) = top["unmanaged"]
        self.assertEqual((outsider["pid"], outsider["bypassed_tenant"]), (program.pid, "path"))
        self.assertIn("bypasses the proxy", top["warnings"][0])
        self.assertIn("bypasses the proxy", program.printed())

    @needs_pytorch
    def test_a_client_locks_the_folder_of_links_against_cleaners_of_tmp(self):
        program = self.tenant("tune")
        inode = os.stat(f"/tmp/infill-{os.geteuid()}").st_ino
        with open("/proc/locks") as locks:
            self.assertRegex(locks.read(), rf"FLOCK +ADVISORY +READ +{program.pid} \S+:{inode} ")

    @needs_pytorch
    def test_a_run_inside_another_is_a_tenant_of_its_own(self):
        outer = (INFILL, "run", "--name", "outer", "--memory", "75Gi", "--")
        inner = self.start(
            *outer, INFILL, "run", "--name", "inner", "--memory", "8Gi", "--", *CLIENT
        )
        self.assertEqual(inner("ok(cu.cuDeviceTotalMem(0))"), 8 << 30)
        self.assertEqual(inner("__import__('os').environ['LD_PRELOAD'].count('libcuda')"), 1)
        self.assertEqual(inner.printed(), "")
        self.assertEqual(list(self.tenants()), ["inner"])

    @needs_pytorch
    def test_a_forked_child_neither_clears_its_parents_place_nor_keeps_it(self):
        program = self.tenant("tune", "--memory", "8Gi")
        program("allocate(GiB), (os := __import__('os')) and 0")
        program("os.waitpid(os.fork() or sys.exit(), 0), burst()")
        tune = self.tenants()["tune"]
        self.assertEqual((tune["pids"], tune["memory"]["used"]), ([program.pid], 1 << 30))
        child = program("os.fork() or time.sleep(600)")
        self.addCleanup(os.kill, child, signal.SIGKILL)
        program.kill()
        program.wait()
        self.assertEqual(self.tenants(), {})


@needs_cuda
@needs_pytorch
@unsanitized
class WithoutADaemon(NodeTest):
    has_daemon = False

    def stop_daemon(self, pid):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    def test_runs_that_start_together_start_one_daemon_which_is_not_their_child(self):
        programs = [self.start(INFILL, "run", "--", *CLIENT) for _ in range(4)]
        for program in programs:
            children = program(
                "open(f'/proc/self/task/{__import__(\"os\").getpid()}/children').read()"
            )
            self.assertEqual((children, program.printed()), ("", ""))
        top = self.top()
        self.addCleanup(self.stop_daemon, top["daemon_pid"])
        self.assertEqual(len(top["tenants"]), 4)
        self.assert_refused(("daemon",), f"as process {top['daemon_pid']}", env=self.env)

    def test_the_daemon_keeps_no_pipe_of_the_run_that_started_it(self):
        read, write = os.pipe()
        command = (INFILL, "run", "--", "true")
        subprocess.run(command, env=os.environ | self.env, pass_fds=[write], check=True)
        self.addCleanup(self.stop_daemon, self.top()["daemon_pid"])
        os.close(write)
        with open(read) as pipe:
            self.assertEqual(pipe.read(), "")

    def test_clients_outlive_their_daemon_ungated_and_join_the_next(self):
        daemon = self.start_daemon()
        server = self.tenant("chat", "--p99", "5ms", kernel_us=60_000_000)
        batch = self.tenant("tune")
        server("launch()")
        daemon.end()
        eventually(lambda: "runs ungated" in batch.printed())
        batch("burst(5)")
        self.start_daemon()
        eventually(lambda: len(self.tenants()) == 2)
        self.assertEqual([self.tenants()["tune"][key] for key in ("launches", "held_s")], [5, 0])
        eventually(lambda: batch("burst()") or self.tenants()["tune"]["held_s"] > 0)

    def test_a_name_that_was_made_unique_stays_with_its_tenant(self):
        daemon = self.start_daemon()
        first, second = self.tenant("twin"), self.tenant("twin")
        first.end()
        daemon.end()
        self.start_daemon()
        self.assertEqual(eventually(self.tenants)["twin-2"]["pids"], [second.pid])

    def test_a_program_runs_with_its_limit_where_no_daemon_can_start(self):
        program = self.tenant("tune", "--memory", "1Gi", env={"INFILL_SOCKET": "/proc/none/sock"})
        self.assertEqual(program("burst(), allocate(2 * GiB)"), [None, None])
        self.assertIn("runs ungated, and with no guarantee", program.printed())
