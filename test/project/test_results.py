"""Checks how `make results` gets its recordings and writes its results.

A shell script stands in for infill, and the traces are made up, unless a test needs the corpus.
"""

import gzip
import json
import re
import shutil
import signal

from clone import CloneTest
from harness import CORPUS, ROOT, needs_corpus, unsanitized

BERT = "gaunernst_bert-small-uncased__1016001.json.gz"
VIT = "Falconsai_nsfw_image_detection__1016002.json.gz"
QWEN = "Qwen_Qwen1.5-0.5B-Chat__1016005.json.gz"
IN_CORPUS = {
    BERT: "h100_bert_small_infer.json.gz",
    VIT: "h100_vit_infer.json.gz",
    QWEN: "h100_qwen05b.json.gz",
}


def trace(kernels, time_us):
    """Returns a trace with these totals, which names its maker in every way that one can."""
    times = [1] * (kernels - 1) + [time_us - (kernels - 1)]
    events = [
        {"ph": "M", "name": "process_name", "args": {"name": "maker@host"}},
        {"ph": "X", "cat": "python_function", "name": "/home/maker/run.py(1): main"},
        *({"ph": "X", "cat": "kernel", "name": "k", "dur": time} for time in times),
    ]
    document = {"env": {"USER": "maker"}, "deviceProperties": [{"id": 0}], "traceEvents": events}
    return gzip.compress(json.dumps(document).encode())


class ResultsTest(CloneTest):
    def setUp(self):
        super().setUp()
        self.recordings = self.clone / "bench" / "scenario" / "traces" / "recordings"
        self.server.files = {
            BERT: trace(60, 307.197),
            VIT: trace(154, 1220.926),
            QWEN: trace(1465, 45432.698),
        }
        self.program("""echo '{ "new": 1 }'""")

    def program(self, script):
        self.write("infill", f"#!/bin/sh\n{script}\n").chmod(0o755)


class Downloads(ResultsTest):
    def test_only_the_needed_traces_are_downloaded_and_only_once(self):
        self.reproduce("traces-late", "traces-slower")
        self.reproduce("traces-late")
        self.assertEqual(self.server.requests, [f"/h100/{BERT}", f"/h100/{QWEN}"])
        self.assertEqual(self.result("traces-late").read_text(), '{"new":1}\n')

    def test_only_events_and_device_properties_are_kept(self):
        self.reproduce("traces-late")
        text = gzip.decompress((self.recordings / IN_CORPUS[BERT]).read_bytes()).decode()
        self.assertEqual(list(json.loads(text)), ["deviceProperties", "traceEvents"])
        self.assertNotIn("maker", text)

    def test_a_damaged_copy_is_replaced(self):
        self.reproduce("traces-late")
        copy = self.recordings / IN_CORPUS[BERT]
        sound = copy.read_bytes()
        copy.write_bytes(sound[:50])
        self.reproduce("traces-late")
        self.assertEqual(copy.read_bytes(), sound)

    def test_the_corpus_comes_before_the_server(self):
        (self.folder / "corpus" / "kineto").mkdir(parents=True)
        self.write(f"corpus/kineto/{IN_CORPUS[BERT]}", self.server.files[BERT])
        self.reproduce("traces-late")
        self.assertEqual(self.server.requests, [f"/h100/{QWEN}"])

    def test_a_wrong_download_is_refused_with_its_cause_and_not_kept(self):
        sound = self.server.files[BERT]
        for cause, body in {
            "HTTP Error 404": None,
            "was cut off after 50 bytes": (sound[:50], len(sound)),
            "is cut off after 50 bytes": sound[:50],
            "is empty": b"",
            "is a web page": b"\n<!DOCTYPE html><title>Sign in</title>",
            "is a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
            "is not a sound gzip file": b"Too many requests",
            "is not a PyTorch trace: it lacks": gzip.compress(b"{}"),
            "is not a PyTorch trace: Expecting": gzip.compress(b"a,b"),
            "it has 59 kernels": trace(59, 307.197),
            "take 307.198 us": trace(60, 307.198),
        }.items():
            with self.subTest(cause):
                self.server.files[BERT], self.server.requests = body, []
                log = self.reproduce("traces-late", "traces-slower", "demo", code=1).stderr
                self.assertRegex(log, f"traces-late: failed: .*{BERT}.*{cause}")
                self.assertIn("Not regenerated (failed): traces-late traces-slower\n", log)
                self.assertEqual(len(self.server.requests), 1)
                self.assertEqual(list(self.recordings.glob("*")), [])

    @needs_corpus
    @unsanitized
    def test_stripped_traces_predict_the_same_as_those_of_the_corpus(self):
        originals = {name: CORPUS / "kineto" / own for name, own in IN_CORPUS.items()}
        self.server.files = {name: path.read_bytes() for name, path in originals.items()}
        self.reproduce("traces-plan")
        scenario = self.recordings.parent / "seven.toml"
        arguments = ("predict", scenario, "--duration", "500ms", "--policy", "streams,infill")
        stripped = self.document(*arguments)
        for path in originals.values():
            shutil.copyfile(path, self.recordings / path.name)
        self.assertEqual(stripped, self.document(*arguments))


class Results(ResultsTest):
    def test_one_that_lacks_an_outside_file_is_skipped_and_kept(self):
        names = ("traces-reclaim-heavy", "arena", "measurements", "scaling")
        for name in names:
            self.result(name).write_text("old")
        log = self.reproduce(*names, "demo").stderr
        self.assertRegex(log, "heavy: skipped: missing .*corpus/nsys/a4000_resnet101_b8.sqlite")
        self.assertRegex(log, "measurements: skipped: missing .*measurements/check.py")
        self.assertIn(f"1 of 5 results.\nNot regenerated (skipped): {' '.join(names)}\n", log)
        self.assertEqual({self.result(name).read_text() for name in names}, {"old"})
        self.assertEqual(self.server.requests, [])

    def test_one_that_goes_wrong_leaves_the_old_file(self):
        self.result("demo").write_text("old")
        for cause, script in {
            "status 3\n  no such card": "echo {}; echo no such card >&2; exit 3",
            "did not print JSON": """echo '{"cut": '""",
            "a path of this machine, /home/me/a.json": """echo '{"a": "in /home/me/a.json"}'""",
        }.items():
            with self.subTest(cause):
                self.program(script)
                self.assertIn(cause, self.reproduce("demo", code=1).stderr)
                files = self.result("demo").parent.iterdir()
                self.assertEqual([file.read_text() for file in files], ["old"])

    def test_an_interrupted_run_says_what_is_left(self):
        # A shell starts background jobs with SIGINT ignored, which the run would inherit.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, before)
        self.program('[ "$2" = builtin:demo ] || { kill -INT $PPID; exec sleep 9; }; echo {}')
        log = self.reproduce("demo", "syntix", "seven", code=130).stderr
        self.assertIn("Not regenerated (interrupted): syntix seven\n", log)

    def test_a_run_rewrites_the_docs(self):
        policies = [{"name": "infill", "saved_share": 0.5}]
        self.program(f"echo '{json.dumps({'policies': policies, 'what_if': {}})}'")
        (self.clone / "README.md").write_text("1%<!--=saved demo-->")
        self.reproduce("demo")
        self.assertEqual((self.clone / "README.md").read_text(), "50%<!--=saved demo-->")

    def test_an_unknown_name_is_refused_before_anything_runs(self):
        self.assertIn("no result dmeo", self.reproduce("demo", "dmeo", code=2).stderr)
        self.assertFalse(self.result("demo").exists())

    def test_a_missing_program_is_named(self):
        self.assertRegex(self.reproduce("contention", code=1).stderr, "cannot run .*fit-contention")

    def test_each_committed_file_has_a_command(self):
        listed = re.findall(r"^([\w-]+): ", self.reproduce("--list").stdout, re.MULTILINE)
        files = (ROOT / "bench" / "results" / "predicted").glob("*.json")
        self.assertLessEqual({file.stem for file in files}, set(listed))
