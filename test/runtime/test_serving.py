"""Tests the metrics that programs on the test driver export, as other tools read them."""

import json
import os
import re
import shutil
import subprocess
import unittest
from http.client import HTTPConnection

from harness import BUILD, ROOT, TEST_DRIVER, CommandTest, needs_cuda

NAMES = ["plain", 'quote"} 1\ninjected{a="', "back\\slash\\n", "<b>é 模型 🙂\t\r", "# HELP"]
PROMTOOL = shutil.which("promtool", path=f"{ROOT / '.tools' / 'bin'}:{os.environ['PATH']}")


@needs_cuda
class Exports(CommandTest):
    def setUp(self):
        super().setUp()
        with subprocess.Popen(
            [BUILD / "test" / "served_program", *NAMES],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.folder,
            env=os.environ | TEST_DRIVER,
        ) as program:
            connection = HTTPConnection("127.0.0.1", int(program.stdout.readline()), timeout=30)
            connection.request("GET", "/metrics")
            self.scrape = connection.getresponse().read()
            connection.close()
            # The library prints nothing.
            self.assertEqual(program.communicate(timeout=60), (b"", b""))
        self.assertEqual(program.returncode, 0)

    def test_names_stay_text(self):
        snapshot = json.loads((self.folder / "snapshot.json").read_bytes())
        self.assertEqual([tenant["name"] for tenant in snapshot["tenants"]], NAMES)
        used = sum(tenant["sm_seconds"] for tenant in snapshot["tenants"])
        self.assertAlmostEqual(used + snapshot["idle_sm_seconds"], 132 * snapshot["uptime_s"])

        events = json.loads((self.folder / "timeline.json").read_bytes())["traceEvents"]
        groups = [event["args"]["name"] for event in events if event["name"] == "process_name"]
        self.assertCountEqual(groups, NAMES)

        pattern = r'^infill_requests_pending\{.*,tenant="((?:[^"\\\n]|\\.)*)",group="\1"\} 0$'
        for text in (self.scrape, (self.folder / "metrics.txt").read_bytes()):
            labels = re.findall(pattern, text.decode(), re.MULTILINE)
            self.assertEqual([json.loads(f'"{label}"', strict=False) for label in labels], NAMES)

    @unittest.skipUnless(PROMTOOL or os.environ.get("CI"), "no promtool")
    def test_promtool_accepts_the_metrics(self):
        result = subprocess.run(
            [PROMTOOL, "check", "metrics"], input=self.scrape, capture_output=True, check=False
        )
        self.assertEqual((result.returncode, result.stdout + result.stderr), (0, b""))


@needs_cuda
class Example(CommandTest):
    def ask(self, method, path, body=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        self.addCleanup(connection.close)
        connection.request(method, path, body)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def test_serves_both_tenants_and_their_metrics(self):
        command = [BUILD / "test" / "serving_example", "0"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, env=os.environ | TEST_DRIVER
        ) as server:
            try:
                self.port = int(server.stdout.readline().split()[-1])
                self.assertEqual(self.ask("POST", "/index", ""), (200, "queued\n"))
                self.assertEqual(self.ask("POST", "/rank", "16"), (200, "20.000000\n"))
                self.assertEqual(self.ask("POST", "/rank", "sixteen")[0], 400)
                self.assertRegex(self.ask("GET", "/metrics")[1], r'"rank".*"completed"} 1\n')
            finally:
                server.kill()
