"""Checks that the programs and commands in the docs of release e9c67c0 still build and run.

test/data/e9c67c0/programs.tar.gz holds that release's examples, and its C program.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from http.client import HTTPConnection
from pathlib import Path

from harness import (
    BUILD,
    CORPUS,
    NO_GPU,
    ROOT,
    TEST_DRIVER,
    TORCH_PYTHON,
    WITH_TEST_GPU,
    CommandTest,
    needs_corpus,
    needs_cuda,
    needs_pytorch,
    unsanitized,
)

DATA = ROOT / "test" / "data" / "e9c67c0"

# Between them, these use every option of the release's reference that needs no GPU.
COMMANDS = """
profile recording.json.gz --top 0 --gpu 0 --device a100-80gb --trace t.json --html p.html -o m
predict recording.json.gz profile.json --duration 5ms --seed 3 --seeds 2 --policy time-slicing
predict scenario.toml --policy xsched:depth=4,direct --tune --goodput --csv r.gz --trace t.json
predict builtin:smoke --profile-error 0.2 --interference 2 --completion-delay 60us --sweep --pairs
plan scenario.toml --price 2.5 --isolation memory --export k8s/ --html p.html
plan scenario.toml --gpus 2 --min-share 0.2 --mig-strategy mixed --mig 3g.40gb,3g.40gb --mode mig
fleet gpus.csv --price 2.5 --split 2026-07-01T08:01:00Z --by job --top 5 --html p.html
fleet gpus.csv --from 2026-07-01 --to 2026-07-02 --interval 1min --idle-memory 200Mi
doctor
"""
GPU_COMMANDS = """
doctor --gpu 0 --limit 60s
calibrate -o card.json
bench builtin:smoke --device card.json --html protect.html --duration 10ms --seeds 1 --profiles kept
"""


class Commands(CommandTest):
    def run_all(self, commands, env):
        shutil.copytree(DATA.parent, self.folder / "data")
        self.folder /= "data/e9c67c0"
        for command in commands.strip().splitlines():
            with self.subTest(command):
                self.document(*shlex.split(command), env=env)

    def test_those_that_need_no_gpu(self):
        self.run_all(COMMANDS, NO_GPU)

    @needs_cuda
    @unsanitized
    def test_those_that_need_a_gpu(self):
        self.run_all(GPU_COMMANDS, TEST_DRIVER)

    def test_the_make_targets_and_scripts_exist(self):
        targets = ("build", "demo", "test", "bundle", "paper", "results")
        self.run_program("make", "--dry-run", "--directory", ROOT, *targets)
        self.run_program(sys.executable, "-B", ROOT / "bench/speed/import_speed.py", "--help")
        self.assertTrue(os.access(ROOT / "scripts" / "install-deps", os.X_OK))

    @needs_cuda
    @unsanitized
    def test_the_benchmarks_list_their_cases(self):
        for name in ("import", "packer", "runtime", "card"):
            program = BUILD / "bin" / f"infill-{name}-benchmark"
            listed = self.run_program(program, "--benchmark_list_tests", env=TEST_DRIVER).stdout
            self.assertIn("decisions/infill" if name == "packer" else "\n", listed)

    @needs_corpus
    @unsanitized
    def test_the_fitting_programs_start(self):
        sweep = CORPUS / "measured" / "a4000_sm_scaling.csv"
        self.assertIn(
            "floor_cycles", self.run_program(BUILD / "bin/infill-fit-scaling", sweep).stdout
        )
        self.assertIn("dram_ceiling", self.run_program(BUILD / "bin/infill-fit-contention").stdout)


@needs_cuda
@unsanitized
class Programs(CommandTest):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.prefix = Path(folder.name)
        install = ("cmake", "--install", BUILD, "--prefix", cls.prefix)
        subprocess.run(install, capture_output=True, check=True)
        subprocess.run(("tar", "-xf", DATA / "programs.tar.gz", "-C", cls.prefix), check=True)
        cls.examples = cls.prefix / "examples"
        cls.nvcc = re.search(r"INFILL_NVCC:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]

    def link_flags(self):
        env = {"PKG_CONFIG_PATH": str(self.prefix / "lib" / "pkgconfig")}
        return self.run_program(
            "pkg-config", "--cflags", "--libs", "infill", env=env
        ).stdout.split()

    def on_test_gpu(self, *command, code=0, preload=""):
        env = {"INFILL_BUILD": str(BUILD), "LD_LIBRARY_PATH": str(self.prefix / "lib")}
        env |= {"LD_PRELOAD": str(BUILD / "test-driver" / preload)} if preload else {}
        return self.run_program(WITH_TEST_GPU, *command, code=code, env=env).stdout

    def compile(self, example):
        options = ("-std=c++20", "-arch=compute_90", "-cudart=shared")
        self.run_program(self.nvcc, *options, self.examples / example, *self.link_flags())

    def test_the_example_of_two_tenants_gets_the_right_results(self):
        self.compile("two_tenants.cu")
        printed = self.on_test_gpu("./a.out", preload="libadd_kernel.so")
        self.assertEqual(printed, "both tenants' results are right\n")

    def test_the_thrust_example_runs_up_to_the_check_of_its_results(self):
        self.compile("thrust_memory.cu")
        # The test driver runs the request, but Thrust's kernels compute nothing there.
        self.assertEqual(self.on_test_gpu("./a.out", code=1), "a result is wrong\n")

    def test_the_server_builds_with_find_package_and_answers(self):
        self.run_program(
            *("cmake", self.examples / "serving", f"-DCMAKE_PREFIX_PATH={self.prefix}"),
            *(f"-DCMAKE_CUDA_COMPILER={self.nvcc}", "-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared"),
        )
        self.run_program("cmake", "--build", ".")
        env = os.environ | {"INFILL_BUILD": str(BUILD)}
        command = (WITH_TEST_GPU, self.folder / "serve", "0")
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as server:
            try:
                connection = HTTPConnection("127.0.0.1", int(server.stdout.readline().split()[-1]))
                self.addCleanup(connection.close)
                connection.request("POST", "/rank", "16")
                self.assertEqual(connection.getresponse().status, 200)
            finally:
                server.kill()

    def test_the_c_program_serves_a_request(self):
        self.run_program("cc", self.prefix / "test/cli/served_program.c", *self.link_flags())
        self.on_test_gpu("sh", "-c", "./a.out web </dev/null")
        (tenant,) = json.loads((self.folder / "snapshot.json").read_text())["tenants"]
        self.assertEqual((tenant["name"], tenant["requests"]["completed"]), ("web", 1))

    @needs_pytorch
    def test_the_pytorch_example_serves_its_three_models(self):
        printed = self.on_test_gpu(TORCH_PYTHON, "-B", self.examples / "pytorch/three_models.py")
        self.assertIn("scores (8, 256), tags (1, 28800)", printed)
        self.assertIn("index: 50 requests", printed)

    def test_the_python_names(self):
        program = f"""if True:
            import datetime, infill
            with infill.Scheduler(gpu=0) as gpu:
                gpu.load_tenants("{DATA.parent}/tenants-v1.toml")
                gpu.add_tenant(name="t", p99=datetime.timedelta(milliseconds=2), memory="4Gi",
                               group="g", group_weight=2, queue=8, when_full="refuse")
                gpu.tenant("t").submit(lambda stream: None).result()
                gpu.serve_metrics(0)
                gpu.write_timeline("timeline.json")
                assert 'tenant="t"' in gpu.metrics()
                print(gpu.snapshot()["tenants"][-1]["requests"]["completed"])
            assert infill.Model and infill.CaptureWarning and infill.QuotaError
            print(infill.profile("{DATA}/profile.json")["launches"])
            print(infill.predict("builtin:smoke")["source"])"""
        self.assertEqual(self.on_test_gpu(sys.executable, "-Bc", program), "1\n448\npredicted\n")
