"""Puts other people's software on the proxy: PyTorch, NVIDIA's libraries and an old glibc."""

import re
import shutil
import sys
from pathlib import Path

from harness import (
    BUILD,
    INFILL,
    NO_GPU,
    ROOT,
    TORCH_PYTHON,
    WITH_TEST_GPU,
    needs_cuda,
    needs_pytorch,
    unsanitized,
)
from tenants import PROXY, GiB, NodeTest, eventually

TOOLS = ROOT / ".tools"
HERE = Path(__file__).parent

# Asks the proxy and the driver itself for each function, at every version and for both kinds of
# default stream. For each that the driver gives, prints what the proxy made of it.
LOOK_UP = """
import ctypes, sys
proxy, real = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(sys.argv[1])
address_in = lambda library, name: ctypes.cast(getattr(library, name), ctypes.c_void_p).value
names = {address_in(real, name): name for name in sys.argv[2:] if hasattr(real, name)}
def find(library, base, version, flags):
    found, flags = ctypes.c_void_p(), ctypes.c_uint64(flags)
    library.cuGetProcAddress_v2(base.encode(), ctypes.byref(found), version, flags, None)
    return found.value
for base in sorted({name.split("_")[0] for name in names.values()}):
    for version in (3020, 7000, 10000, 10010, 11000, 11030, 11040, 12000, 12050, 12080, 13020):
        for flags in (1, 2):
            theirs, ours = (find(library, base, version, flags) for library in (real, proxy))
            if theirs in names:
                is_ours = ours == address_in(proxy, names[theirs]) != theirs
                print(names[theirs], "hooked" if is_ours else "wrong")
            elif theirs:
                print(f"{base}@{version}", "missed")
"""


@needs_cuda
@unsanitized
class TheProxy(NodeTest):
    def symbols(self, library, option):
        lines = self.run_program("nm", "-D", option, library).stdout.splitlines()
        return [line.split()[-1] for line in lines]

    def tool(self, *parts):
        if not TOOLS.joinpath(*parts).exists():
            self.skipTest("`scripts/install-deps drivers` needs micromamba")
        return TOOLS.joinpath(*parts)

    def on_real_driver(self, version, *command, env=None):
        folder = self.tool(f"driver-{version}", "cuda-compat")
        return self.run_tenant(
            "--", *command, env=NO_GPU | {"LD_LIBRARY_PATH": str(folder)} | (env or {})
        )

    def test_it_exports_only_the_drivers_names_and_needs_no_library_but_the_driver(self):
        theirs = self.symbols(
            self.tool("driver-13", "cuda-compat", "libcuda.so.1"), "--defined-only"
        )
        self.assertEqual(
            set(self.symbols(PROXY, "--defined-only")) - set(theirs), {"InitializeInjection"}
        )
        for library in PROXY.parent.glob("*_proxy.so"):
            dynamic = self.run_program("readelf", "-d", library).stdout
            self.assertRegex(
                " ".join(re.findall(r"NEEDED.*\[(.*)\]", dynamic)), r"^libinfill-real-\w+\.so$"
            )

    def test_glibc_2_17_has_all_that_it_needs(self):
        folder = self.tool("old-glibc", "x86_64-conda-linux-gnu", "sysroot", "lib64")
        old = {
            symbol.split("@")[0]
            for name in ("libc.so.6", "libdl.so.2", "libpthread.so.0")
            for symbol in self.symbols(folder / name, "--defined-only")
        }
        optional = {"__gmon_start__", "_ITM_deregisterTMCloneTable", "_ITM_registerTMCloneTable"}
        for library in PROXY.parent.glob("*_proxy.so"):
            self.assertEqual(set(self.symbols(library, "--undefined-only")) - old - optional, set())

    def test_nvidias_drivers_give_every_hooked_function_in_the_version_that_was_asked_for(self):
        hooks = [name for name in self.symbols(PROXY, "--defined-only") if name.startswith("cu")]
        for version in (12, 13):
            real = self.tool(f"driver-{version}", "cuda-compat", "libcuda.so.1")
            output = self.on_real_driver(
                version, sys.executable, "-c", LOOK_UP, real, *hooks
            ).stdout
            theirs = {*hooks} & {*self.symbols(real, "--defined-only")}
            self.assertEqual({*output.splitlines()}, {f"{name} hooked" for name in theirs})

    def test_nvidias_runtimes_find_the_driver_through_the_proxy_whether_static_or_shared(self):
        cache = (BUILD / "CMakeCache.txt").read_text()
        toolkit = Path(re.search(r"INFILL_NVCC:FILEPATH=(.*)", cache)[1]).resolve().parents[1]
        runtimes = {
            12: self.tool("runtime-12", "targets", "x86_64-linux", "lib"),
            13: toolkit / "lib64",
        }
        for version, folder in runtimes.items():
            for link in (
                ("-lcudart_static",),
                (f"-l:libcudart.so.{version}", f"-Wl,-rpath,{folder}"),
            ):
                with self.subTest(version=version, link=link[0]):
                    program = self.folder / "program"
                    source = HERE / "resolving_program.c"
                    self.run_program("cc", source, "-o", program, "-L", folder, *link)
                    alone = self.run_program(
                        program,
                        env=NO_GPU
                        | {"LD_LIBRARY_PATH": str(self.tool(f"driver-{version}", "cuda-compat"))},
                    )
                    result = self.on_real_driver(version, program, env={"LD_DEBUG": "bindings"})
                    self.assertEqual(result.stdout, alone.stdout)
                    self.assertRegex(result.stdout, f"^{version} ")
                    self.assertRegex(
                        result.stderr, r"links-\w+/libcuda.so.1 .*`cuGetProcAddress_v2'"
                    )
                    # The proxy looks up the driver's own cuInit only if the runtime has come to it.
                    self.assertRegex(result.stderr, r"libinfill-real-cuda.so .*`cuInit'")

    def test_a_program_runs_unmanaged_where_there_is_no_driver(self):
        if shutil.which("nvidia-smi"):
            self.skipTest("this machine has a driver")
        result = self.run_tenant("--", "sh", "-c", "exit 4", code=4, env={"LD_LIBRARY_PATH": ""})
        self.assertIn("no NVIDIA driver. The program runs unmanaged", result.stderr)


@needs_cuda
@needs_pytorch
@unsanitized
class PyTorch(NodeTest):
    def start_program(self, name, *options, kernel_us):
        run = (WITH_TEST_GPU, INFILL, "run", "--name", name, *options, "--")
        env = {
            "TEST_DRIVER_KERNEL_US": str(kernel_us),
            "LD_LIBRARY_PATH": "",
            "OMP_NUM_THREADS": "1",
        }
        return self.start(*run, TORCH_PYTHON, "-B", HERE / "pytorch_programs.py", name, env=env)

    def test_the_limit_holds_under_its_other_allocators(self):
        for setting in ("expandable_segments:True", "backend:cudaMallocAsync"):
            with self.subTest(setting):
                self.env["PYTORCH_CUDA_ALLOC_CONF"] = setting
                program = self.start_program("allocate", "--memory-limit", "2Gi", kernel_us=5)
                self.assertEqual(program.reply(), [True, False, True])
                self.assertAlmostEqual(self.used("allocate") / GiB, 1, delta=0.05)
                program.end()

    def test_a_trainer_gives_way_to_a_server_and_each_has_its_own_memory(self):
        server = self.start_program("serve", "--p99", "20ms", "--memory", "40Gi", kernel_us=500)
        trainer = self.start_program("train", "--memory-limit", "2Gi", kernel_us=500)
        self.assertEqual(server.reply(), 40 * GiB)
        self.assertRegex(trainer.reply(), "out of memory.*total capacity of 2.00 GiB")
        eventually(lambda: self.tenants()["train"]["reclaimed_s"] > 1)
        eventually(lambda: self.tenants()["train"]["held_s"] > 0.05)
        serve, train = self.tenants()["serve"], self.tenants()["train"]
        self.assertEqual((serve["held_s"], serve["memory"]["refused"]), (0, 0))
        self.assertGreater(serve["bursts"], 10)
        self.assertGreater(serve["p99_us"], 3500)
        self.assertEqual(train["pids"], [trainer.pid])
        self.assertGreater(train["memory"]["used"], 0)

        trainer.end()
        self.await_launches("serve", 20)
        self.assertEqual(list(self.tenants()), ["serve"])
        self.assertEqual(server.printed(), "")
