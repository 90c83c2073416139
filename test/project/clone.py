"""Runs the program behind `make results` in a scratch copy of the files that it needs."""

import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness import ROOT, CommandTest


class Handler(BaseHTTPRequestHandler):
    """Serves `server.files`. A pair there is a body, and the length that is promised for it."""

    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path.removeprefix("/h100/"))
        if body is None:
            self.send_error(404)
            return
        body, length = body if isinstance(body, tuple) else (body, len(body))
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class CloneTest(CommandTest):
    """The copy has no results and no corpus, and downloads only from `self.server`, on loopback."""

    def setUp(self):
        super().setUp()
        self.clone = self.folder / "clone"
        ignore = shutil.ignore_patterns("recordings", "__pycache__")
        for folder in ("bench/reproduce", "bench/scenario"):
            shutil.copytree(ROOT / folder, self.clone / folder, ignore=ignore)
        self.result("any").parent.mkdir(parents=True)
        (self.clone / "README.md").touch()

        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        self.server.files, self.server.requests = {}, []
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)

    def result(self, name):
        return self.clone / "bench" / "results" / "predicted" / f"{name}.json"

    def reproduce(self, *arguments, root=None, code=0, env=None):
        own = {
            "PYTHONPATH": str((root or self.clone) / "bench"),
            "INFILL_BIN": str(self.folder),
            "INFILL_CORPUS": str(self.folder / "corpus"),
            "INFILL_TRACES_URL": f"http://127.0.0.1:{self.server.server_port}/h100",
            "no_proxy": "*",  # Python prefers this to NO_PROXY.
        }
        command = (sys.executable, "-B", "-m", "reproduce", *arguments)
        return self.run_program(*command, code=code, env=own | (env or {}))
