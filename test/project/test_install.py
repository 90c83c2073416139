"""Tests `cmake --install`, and programs that are built against the installed files."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, NO_GPU, ROOT, TEST_DRIVER, CommandTest, needs_cuda

HEADERS = "".join(path.read_text() for path in ROOT.glob("include/infill/*.h*"))


def is_public(symbol):
    """Returns whether a public header declares the function with this demangled name."""
    scopes = re.sub(r"\[abi:\w+\]", "", symbol).partition("(")[0].split("::")
    if len(scopes) == 1:
        return symbol.startswith("infill_")
    if len(scopes) == 3:
        return re.search(rf"^(class|struct) {scopes[1]} {{", HEADERS, re.MULTILINE) is not None
    if scopes[1] == "to_string":
        return (
            re.search(rf"to_string\({symbol[:-1].partition('(infill::')[2]} ", HEADERS) is not None
        )
    declaration = rf"^(\[\[nodiscard\]\] )?\S+ {re.escape(scopes[1])}\("
    return len(scopes) == 2 and re.search(declaration, HEADERS, re.MULTILINE) is not None


@needs_cuda
@unittest.skipIf("INFILL_SANITIZED" in os.environ, "a sanitized build is not shipped")
class Installed(CommandTest):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        first = Path(folder.name) / "first"
        subprocess.run(
            ["cmake", "--install", BUILD, "--prefix", first], capture_output=True, check=True
        )
        cls.prefix = first.rename(first.with_name("moved"))

    def symbols(self, *arguments):
        """Returns the kind and the demangled name of each defined symbol that `nm` lists."""
        listing = self.run_program("nm", "--demangle", "--defined-only", *arguments).stdout
        return re.findall(r"^\w+ (\w) ([^@\n]+)", listing, re.MULTILINE)

    def test_the_library_is_versioned_and_exports_the_public_api_and_no_more(self):
        library = self.prefix / "lib" / "libinfill.so"
        self.assertIn("[libinfill.so.0]", self.run_program("readelf", "-d", library).stdout)
        exported = {name for _, name in self.symbols("-D", library)}
        for name in exported - {"INFILL_0"}:
            self.assertRegex(name, r"^(infill_|infill::|(typeinfo|vtable).* infill::\w*Error$)")
            self.assertNotRegex(name, r"^infill::\w+::State::")  # These are private types.
        archives = [*BUILD.glob("profiler/libinfill_profiler.a"), *BUILD.glob("runtime/*.a")]
        defined = {name for kind, name in self.symbols(*archives) if kind == "T"}
        self.assertGreater(len(defined & exported), 80)
        self.assertEqual(defined & exported, set(filter(is_public, defined)))

    def test_the_program_runs(self):
        doctor = self.run_program(self.prefix / "bin" / "infill", "doctor", env=TEST_DRIVER)
        self.assertRegex(doctor.stdout, r"infill record +yes")

    def test_a_c_program_builds_with_pkg_config(self):
        env = {"PKG_CONFIG_PATH": str(self.prefix / "lib" / "pkgconfig")}
        flags = self.run_program("pkg-config", "--cflags", "--libs", "infill", env=env).stdout
        source = ROOT / "test" / "runtime" / "served_program.c"
        self.run_program("cc", source, *flags.split(), f"-Wl,-rpath,{self.prefix}/lib")
        self.run_program("sh", "-c", "./a.out web </dev/null", env=TEST_DRIVER)
        self.assertIn('tenant="web"', (self.folder / "metrics.txt").read_text())

    def test_the_serving_example_builds_with_find_package(self):
        nvcc = re.search(r"INFILL_NVCC:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
        self.run_program(
            "cmake",
            ROOT / "examples" / "serving",
            f"-DCMAKE_PREFIX_PATH={self.prefix}",
            f"-DCMAKE_CUDA_COMPILER={nvcc}",
        )
        self.run_program("cmake", "--build", ".")
        # Exit code 3 shows that an exception keeps its type on its way out of the library.
        self.assertIn("serve: ", self.run_program("./serve", code=3, env=NO_GPU).stderr)
