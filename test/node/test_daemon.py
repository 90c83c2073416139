"""Checks the daemon's socket, its metrics, and what it makes of clients that break the protocol."""

import fcntl
import mmap
import os
import random
import re
import shutil
import signal
import socket
import struct
import subprocess
import unittest
import urllib.request

from harness import INFILL, ROOT, needs_cuda, needs_pytorch, unsanitized
from tenants import CLIENT, NodeTest, eventually

VERSION = int(
    re.search(r"version = (\w+);", (ROOT / "node/protocol/messages.hpp").read_text())[1], 16
)
JOIN = 2
REFUSED, JOINED, FLAG = 1, 3, 4
GPU = b"7e570000-0000-0000-0000-000000000000"
SLOT_SIZE = 8192


def hello(kind=JOIN, name=b"raw", target=0, weight=10**6, guarantee=0, gpu=GPU, version=VERSION):
    """Returns a `Hello` of node/protocol/messages.hpp."""
    terms = struct.pack(
        "@Qqqqq257s257s0q", random.getrandbits(64), target, weight, guarantee, guarantee, name, b""
    )
    return struct.pack("@II", version, kind) + terms + struct.pack("@37sqII", gpu, 80 << 30, 1, 0)


def slot_file(size=SLOT_SIZE, seals=fcntl.F_SEAL_SHRINK):
    file = os.memfd_create("slot", os.MFD_ALLOW_SEALING)
    os.ftruncate(file, size)
    fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
    return file


class RawClients(NodeTest):
    def connect(self, message, *files):
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.addCleanup(connection.close)
        connection.settimeout(60)
        connection.connect(str(self.socket))
        socket.send_fds(connection, [message], files)
        for file in files:
            os.close(file)
        return connection

    def notice(self, connection):
        """Returns the next notice's kind and descriptor, or None if the daemon has hung up."""
        message, files, _, _ = socket.recv_fds(connection, 2048, 1)
        for file in files:
            self.addCleanup(os.close, file)
        return (struct.unpack_from("@I", message)[0], *files) if message else None

    def join(self, *slots, **fields):
        connection = self.connect(hello(**fields), *(slots or [slot_file()]))
        while (notice := self.notice(connection))[0] != JOINED:
            pass
        return connection, notice[1]


class TheProtocol(RawClients):
    def test_a_malformed_message_costs_only_its_own_connection(self):
        self.join(name=b"good")
        descriptors = f"/proc/{self.daemon.pid}/fd"
        before = len(os.listdir(descriptors))
        noise = random.Random(1)
        for message, *files in [
            (b"x",),
            (hello()[:-1], slot_file()),
            (hello() + b"x" * 100_000, slot_file(), slot_file(), slot_file()),
            (hello(version=7), slot_file()),
            (hello(kind=99), slot_file()),
            (hello(),),
            (hello(), slot_file(size=1)),
            (hello(), slot_file(seals=0)),
            (hello(), os.open("/dev/zero", os.O_RDONLY)),
            (hello(name=b"x" * 257), slot_file()),
            (hello(name=b"\xff"), slot_file()),
            (hello(weight=0), slot_file()),
            (hello(guarantee=-1), slot_file()),
            (hello(gpu=b'"' * 36), slot_file()),
            (hello(gpu=b""), slot_file()),
            *((hello()[:8] + noise.randbytes(len(hello()) - 8), slot_file()) for _ in range(50)),
        ]:
            connection = self.connect(message, *files)
            while notice := self.notice(connection):
                self.assertEqual(notice, (REFUSED,))
        late, _ = self.join(name=b"late")
        late.send(b"not a nudge")
        self.assertIsNone(self.notice(late))
        self.assertEqual(list(self.tenants()), ["good"])
        eventually(lambda: len(os.listdir(descriptors)) <= before)

    def test_a_slot_full_of_noise_does_not_harm_the_daemon(self):
        noise = random.Random(2)
        for target in (0, 0, 1000):
            file = slot_file()
            with mmap.mmap(file, SLOT_SIZE) as slot:
                connection, _ = self.join(file, target=target)
                for _ in range(10):
                    slot[:] = noise.randbytes(SLOT_SIZE)
                    connection.send(b"n")
                    self.assertIn("raw", self.tenants())
        self.assertIn("raw-3", self.infill("top", env=self.env).stdout)

    def test_a_client_that_never_reads_or_never_speaks_delays_no_one(self):
        deaf, _ = self.join(name=b"deaf")
        silent = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.addCleanup(silent.close)
        silent.connect(str(self.socket))
        for _ in range(400):
            self.join(target=1000)[0].close()
        kept = [self.join(target=1000) for _ in range(3)]
        self.assertEqual(len(self.tenants()), 1 + len(kept))
        self.assertEqual(self.notice(deaf)[0], FLAG)

    @needs_cuda
    @needs_pytorch
    @unsanitized
    def test_a_client_cannot_write_its_orders_or_anothers_slot(self):
        self.tenant("chat", "--p99", "5ms")
        connection = self.connect(hello(), slot_file())
        notices = [self.notice(connection) for _ in range(2)]
        self.assertEqual([kind for kind, _ in notices], [FLAG, JOINED])
        for _, file in notices:
            reopened = os.open(f"/proc/self/fd/{file}", os.O_RDWR)
            self.addCleanup(os.close, reopened)
            for descriptor in (file, reopened):
                self.assertRaises(PermissionError, mmap.mmap, descriptor, 8)
                self.assertRaises(PermissionError, os.pwrite, descriptor, b"x", 0)
                self.assertRaises(PermissionError, os.ftruncate, descriptor, 0)


class TheSocket(NodeTest):
    has_daemon = False

    def test_a_stop_signal_ends_the_daemon_cleanly_and_a_dead_ones_socket_is_replaced(self):
        self.start_daemon().end()
        self.assertTrue(self.socket.exists())
        daemon = self.start_daemon()
        self.assertEqual(self.socket.stat().st_mode & 0o777, 0o600)
        self.assertEqual(
            self.infill("top", env=self.env).stdout, "No tenants. Start one with `infill run`.\n"
        )
        daemon.send_signal(signal.SIGTERM)
        self.assertEqual(daemon.wait(), 0)
        self.assertFalse(self.socket.exists())

    @unittest.skipUnless(os.geteuid() == 0, "only root can be other users")
    def test_only_the_daemons_user_and_its_group_are_admitted(self):
        self.folder.chmod(0o755)
        program = shutil.copy(INFILL, self.folder)

        def top_as(group, *more):
            return subprocess.run(
                (program, "top"),
                env=os.environ | self.env,
                user=12345,
                group=group,
                extra_groups=more,
                capture_output=True,
                text=True,
                check=False,
            )

        self.start_daemon("--group", "4321")
        self.assertEqual([top_as(4321).returncode, top_as(1, 4321).returncode], [0, 0])
        self.assertIn("you may not use this socket", top_as(1).stderr)
        self.socket.chmod(0o666)  # The daemon does not rely on the file's permissions.
        self.assertIn("admits only its own user", top_as(1).stderr)


@needs_cuda
@needs_pytorch
@unsanitized
class Reports(NodeTest):
    has_daemon = False

    def test_metrics_pass_promtool_and_carry_dcgm_exporters_labels(self):
        port = re.search(r"port (\d+)", self.start_daemon("--metrics", "0").printed())[1]
        self.tenant("chat", "--p99", "5ms", "--memory", "1Gi")("burst(2)")
        self.tenant('a "b"\\', "--group", "team")("burst(3)")
        self.start(*CLIENT)("0")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}/metrics") as reply:
            text = reply.read().decode()
        gpu = f'gpu="0",UUID="GPU-{GPU.decode()}"'
        self.assertIn(f'infill_run_bursts_total{{{gpu},tenant="chat",group=""}} 1\n', text)
        self.assertIn(f'launches_total{{{gpu},tenant="a \\"b\\"\\\\",group="team"}} 3\n', text)
        self.assertIn(f'limit_bytes{{{gpu},tenant="chat",group=""}} 1073741824\n', text)
        self.assertIn(f"infill_run_unmanaged_processes{{{gpu}}} 1\n", text)
        self.assertRegex(text, "HELP infill_run_burst_p99_seconds .*GPU bursts")
        promtool = (ROOT / ".tools/bin/promtool", "check", "metrics")
        subprocess.run(promtool, input=text, text=True, check=True)

    def test_top_lists_the_processes_that_it_does_not_manage(self):
        self.start_daemon()
        self.tenant("tune")("forever(lambda: burst(5), 0.005)")
        outsider = self.start(*CLIENT)
        outsider("allocate(GiB)")
        eventually(lambda: self.tenants()["tune"]["launches"] > 200)
        top = self.top()
        self.assertEqual(top["source"], "test-driver")
        self.assertEqual(
            [(p["pid"], p["memory"]) for p in top["unmanaged"]], [(outsider.pid, 1 << 30)]
        )
        self.assertAlmostEqual(top["tenants"][0]["share"], 0.45, delta=0.25)
        self.assertRegex(
            self.infill("top", env=self.env).stdout, rf"python +- +0 +{outsider.pid} +1Gi"
        )
