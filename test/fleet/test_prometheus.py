"""Tests `infill fleet` against a real Prometheus, and servers that fail, all on loopback."""

import http.server
import os
import shutil
import socket
import subprocess
import threading
import time
import unittest
import urllib.error
import urllib.parse
import urllib.request

from fleet_logs import NOON, FleetTest, series
from harness import ROOT

TOOLS = os.pathsep.join([str(ROOT / ".tools" / "bin"), os.environ["PATH"]])
DIRECT = {"no_proxy": "*", "INFILL_PROMETHEUS_TOKEN": ""}
EACH_MINUTE = range(0, 3600, 60)
HOUR = ("--from", "2026-07-03T12:00:00", "--to", "2026-07-03T13:00:00")


def samples(metric, gpu, value_at, seconds=EACH_MINUTE, **labels):
    lines = (f"{series(metric, value_at(s), gpu, **labels)[:-1]} {NOON + s}\n" for s in seconds)
    return "".join(lines)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@unittest.skipUnless(shutil.which("prometheus", path=TOOLS), "no Prometheus")
class Prometheus(FleetTest):
    def start_server(self, content, *flags):
        """Starts a Prometheus that has `content` in its store and nothing to scrape."""
        self.write("samples", content + "# EOF\n")
        backfill = ("tsdb", "create-blocks-from", "--max-block-duration=720h", "openmetrics")
        self.run_program(shutil.which("promtool", path=TOOLS), *backfill, "samples", "store")
        self.address = free_address()
        command = [
            shutil.which("prometheus", path=TOOLS),
            f"--config.file={self.write('config', '')}",
            "--storage.tsdb.path=store",
            "--storage.tsdb.retention.time=100y",
            f"--web.listen-address={self.address}",
            *flags,
        ]
        server = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        self.command = ("fleet", "--prometheus", f"http://{self.address}")
        for _ in range(600):
            try:
                if b"success" in self.save_reply("1").read_bytes():
                    return
            except OSError:
                pass
            time.sleep(0.1)
        self.fail("Prometheus did not start")

    def save_reply(self, query, step=60):
        fields = urllib.parse.urlencode(
            {"query": query, "start": NOON, "end": NOON + 3540, "step": step}
        )
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            reply = opener.open(f"http://{self.address}/api/v1/query_range?{fields}", timeout=30)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return self.write("reply.json", reply.read())

    def test_saved_replies_and_asking_agree(self):
        # GPU 1 is assigned and works for a quarter of the hour. GPU 2 is lost after 10 minutes, and
        # Prometheus repeats its last sample for 5 more.
        own = {"pod": "metrics-x7k2p", "job": "gpus"}
        self.start_server(
            samples("DEV_FB_USED", 0, lambda s: 900, exported_pod="a", **own)
            + samples("DEV_FB_USED", 1, lambda s: 900 * (s < 900), exported_pod="b", **own)
            + samples("DEV_FB_USED", 2, lambda s: 0, range(0, 600, 60), **own)
            + samples("DEV_GPU_UTIL", 0, lambda s: 40, exported_pod="a", **own)
        )
        report = self.document("fleet", self.save_reply('{__name__=~"DCGM_FI_DEV_.*"}'))
        self.assert_has(report, gpus=3, assigned_occupancy=75 / 120, peak_occupancy=2 / 3)
        self.assertAlmostEqual(report["occupancy"], 75 / 135, delta=0.005)
        self.assertAlmostEqual(report["utilization"], 0.4)
        self.assert_has(report["owners"][0], name="b", occupancy=0.25, unused_gpu_hours=0.75)
        self.assertEqual(self.document(*self.command, *HOUR, env=DIRECT), report)

        for query, step, phrase in (
            ("DCGM_FI_DEV_NOTHING", 60, "no samples"),
            ("DCGM_FI_DEV_FB_USED{", 60, "bad_data"),
            ("DCGM_FI_DEV_FB_USED", 0.1, "11,000"),
            ("sum(DCGM_FI_DEV_FB_USED)", 60, "lost its name"),
        ):
            self.assert_refused(["fleet", self.save_reply(query, step)], "reply.json", phrase)
        earlier = [*self.command, "--from=2026-01-01", "--to=2026-01-02"]
        self.assert_refused(earlier, "some of other times", "--from", env=DIRECT)

    def test_a_long_period_is_asked_in_pages_that_the_server_can_take(self):
        # Ten days have 14,400 minutes. The second GPU's rare requests fall between the steps.
        days = range(0, 10 * 86400, 60)
        rare = sorted([*days, *range(20, days.stop, 1800)])
        self.start_server(
            samples("DEV_FB_USED", 0, lambda s: 9000, days, pod="hung")
            + samples("DEV_FB_USED", 1, lambda s: 9000, days, pod="quiet")
            + samples("DEV_GPU_UTIL", 0, lambda s: 70 * (s < 86400), days, pod="hung")
            + samples("DEV_GPU_UTIL", 1, lambda s: 5 * (s % 60 > 0), rare, pod="quiet"),
            "--query.max-samples=30000",
        )
        period = ("--from=2026-07-03T12:00:00", "--to=2026-07-13T12:00:00")
        report = self.document(*self.command, *period, env=DIRECT)
        self.assert_states(report, 0, 0, 216, 264)
        self.assert_has(report, unknown_gpu_hours=0, warnings=[])

    def test_a_server_without_gpus_or_at_another_path_is_named(self):
        self.start_server(f"up 1 {NOON}\n")
        self.assert_refused([*self.command, *HOUR], "scrapes dcgm-exporter", env=DIRECT)
        for path, phrase in (("/api/v1/", "scrapes"), ("/elsewhere", "no Prometheus API")):
            command = ["fleet", "--prometheus", self.address + path, *HOUR]
            self.assert_refused(command, phrase, env=DIRECT)


class OtherServers(FleetTest):
    def serve(self, reply_to):
        """Starts a server, and returns its address. `reply_to` gets each request's headers."""

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                status, headers, body = reply_to(self.headers)
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"127.0.0.1:{server.server_port}"

    def test_the_token_comes_from_the_environment_and_is_never_shown(self):
        metric = '{"__name__":"DCGM_FI_DEV_FB_USED","UUID":"GPU-0"}'
        body = f'{{"data":{{"result":[{{"metric":{metric},"values":[[{NOON},"900"]]}}]}}}}'
        address = self.serve(
            lambda headers: (200, {}, body)
            if headers["Authorization"] == "Bearer s3cret"
            else (401, {}, "")
        )
        command = ["fleet", "--prometheus", address, *HOUR]

        def with_token(token):
            return DIRECT | {"INFILL_PROMETHEUS_TOKEN": token}

        self.assert_has(self.document(*command, env=with_token("s3cret\n")), occupancy=1)
        self.assert_refused(command, "Put a token in INFILL_PROMETHEUS_TOKEN", env=DIRECT)
        self.assert_refused(command, "line break", env=with_token("a\r\nb: c"))
        refusal = self.infill(*command, code=2, env=with_token("hunter2")).stderr
        self.assertIn("refused the token", refusal)
        command[2] = f"http://me:hunter2@{address}"
        self.assertNotIn("hunter2", refusal + self.infill(*command, code=2, env=DIRECT).stderr)

    def test_each_failure_names_its_cause(self):
        visits = []
        other = self.serve(lambda headers: visits.append(headers) or (200, {}, ""))
        error = '{"status":"error","errorType":"internal","error":"disk is full"}'
        for reply, phrase in (
            ((302, {"Location": f"http://{other}/login"}, ""), "redirects to"),
            ((200, {}, "<html>Grafana</html>"), "no Prometheus API"),
            ((502, {}, "Bad Gateway\x1b[2J"), "HTTP 502): Bad Gateway?"),
            ((500, {}, error), "disk is full"),
            ((200, {"Content-Length": 99}, "{"), "no whole reply"),
        ):
            address = self.serve(lambda _, reply=reply: reply)
            self.assert_refused(
                ["fleet", "--prometheus", address, *HOUR], address, phrase, env=DIRECT
            )
        self.assertEqual(visits, [])

    def test_a_busy_server_is_asked_again(self):
        replies = [(503, {}, "busy")]
        empty = (200, {}, '{"data":{"result":[]}}')
        address = self.serve(lambda _: replies.pop() if replies else empty)
        self.assert_refused(["fleet", "--prometheus", address, *HOUR], "no samples", env=DIRECT)

    def test_bad_options_are_refused(self):
        closed = free_address()
        for arguments, phrase in (
            ((closed, *HOUR), "can be reached"),
            ((closed,), "--from"),
            ((closed, "--from=2099-01-01"), "future"),
            ((closed, "--from=2001-01-01", "--to=2026-01-01"), "limit"),
            ((self.folder.as_uri(), *HOUR), "give an address"),
        ):
            self.assert_refused(["fleet", "--prometheus", *arguments], phrase, env=DIRECT)
