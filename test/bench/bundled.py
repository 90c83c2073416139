"""Helpers for tests of the bundle, which is the installed folder that holds `check-gpu`."""

import io
import json
import tarfile

from harness import BUILD, ROOT, TORCH_PYTHON, WITH_TEST_GPU, CommandTest, needs_cuda, unsanitized


@needs_cuda
@unsanitized
class BundleTest(CommandTest):
    """Installs the bundle before each test, and moves it to a path with a space in it."""

    def setUp(self):
        super().setUp()
        prefix = self.folder / "installed"
        self.run_program(
            "cmake", "--install", BUILD, "--component", "bundle", "--strip", "--prefix", prefix
        )
        self.dist = prefix.rename(self.folder / "moved here")
        self.out = self.folder / "out"

    def check_gpu(self, *arguments, code=0):
        """Runs `check-gpu --brief` on the test driver, and returns the archive that it adds."""
        earlier = set(self.out.glob("*.tar.gz"))
        path = f"{TORCH_PYTHON.parent}:/usr/bin:/bin"
        command = (WITH_TEST_GPU, self.dist / "check-gpu", self.out, "--brief", *arguments)
        self.run_program(*command, code=code, env={"PATH": path})
        (archive,) = set(self.out.glob("*.tar.gz")) - earlier
        return archive

    def take(self, *archives, code=0):
        """Runs `scripts/take-results`, which writes the archives' results into `project/`."""
        command = (ROOT / "scripts" / "take-results", *archives, "--into", "project")
        return self.run_program(*command, code=code, env={"INFILL_BIN": str(BUILD / "bin")})

    def relabel(self, archive, but=""):
        """Returns a copy of the archive in which every file except `but` claims to be measured."""
        path = self.folder / f"relabelled-{archive.name}"
        with tarfile.open(path, "w:gz") as packed:
            for name, data in files_in(archive).items():
                if name != but:
                    data = data.replace(b'"test-driver"', b'"measured"')
                    data = data.replace(b'"source": "estimated"', b'"source": "measured"')
                    data = data.replace(b'"brief": true', b'"brief": false')
                member = tarfile.TarInfo(f"check-gpu/{name}")
                member.size = len(data)
                packed.addfile(member, io.BytesIO(data))
        return path

    def assert_predicted(self, result):
        """Checks the prediction errors in a report that `take` wrote, and returns the report."""
        report = json.loads(
            (self.folder / f"project/bench/results/measured/{result}.json").read_text()
        )
        for mix in (report, *report["pairs"]):
            for policy in mix["policies"]:
                error = policy["predicted"]["work_rate"] / policy["work_rate"] - 1
                self.assertAlmostEqual(policy["error"]["work_rate"], error)
        return report


def files_in(archive):
    with tarfile.open(archive) as packed:
        return {m.name.removeprefix("check-gpu/"): packed.extractfile(m).read() for m in packed}


def logs_of_broken_rules(archive):
    return {name for name, data in files_in(archive).items() if b"driver: violation" in data}


def steps_in(archive):
    return {step["name"]: step for step in json.loads(files_in(archive)["visit.json"])["steps"]}
