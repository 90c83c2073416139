"""Builds the two examples of docs/extending.md as it says, outside the checkout, and runs them."""

import re
import shlex
import shutil
import unittest

from harness import BUILD, ROOT, WITH_TEST_GPU, CommandTest, needs_cuda, unsanitized

PAGE = (ROOT / "docs" / "extending.md").read_text()
SOURCE = (ROOT / "examples" / "extending" / "blur.cu").read_text()


def in_cache(name):
    return re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


@needs_cuda
@unsanitized
class AWorkload(CommandTest):
    def build(self, source=SOURCE):
        self.write("blur.cu", source)
        command = re.search(r"^nvcc (.*)", PAGE, re.MULTILINE)[1].replace("$INFILL", str(ROOT))
        self.run_program(in_cache("INFILL_NVCC"), *shlex.split(command))

    def bench(self, *arguments, **options):
        command = (WITH_TEST_GPU, BUILD / "bin" / "infill", "bench", "--seeds=1", "--duration=2ms")
        return self.run_program(*command, *arguments, **options)

    def test_it_is_named_in_a_scenario_and_predicted_swept_and_run(self):
        self.build()
        (self.folder / "elsewhere").mkdir()
        shutil.move(self.folder / "blur.so", self.folder / "elsewhere")
        scenario = self.write(
            "elsewhere/mix.toml", re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1]
        )
        report = self.document("predict", scenario, "--duration=5ms", "--mixes=8")
        self.assertEqual(report["kernels"][0]["name"], "blur")
        self.assertGreater(report["kernels"][0]["threads_saved_share"], 0)
        drawn = {t["name"] for mix in report["mixes"] for t in mix["policies"][0]["tenants"]}
        self.assertIn("blur-small", drawn)
        self.assert_refused(("predict", "elsewhere/blur.so:huge"), "huge", "small")
        self.assert_refused(("predict", scenario, "--force", "--html=elsewhere/blur.so"), "input")

        result = self.bench(scenario, "--tiny", "--policy=time-slicing,infill", "--profiles=saved")
        self.assertIn("its output was not checked", result.stderr)
        self.assertNotIn("violation", result.stderr)
        report = self.document("predict", scenario, "--tiny", "--duration=1ms", "--profiles=saved")
        self.assertIn("blur(float*", report["kernels"][0]["name"])

    def test_without_an_estimate_only_a_card_can_time_it(self):
        self.build(re.sub(r",\s*estimate\);", "); (void)estimate;", SOURCE))
        self.assert_refused(("predict", "blur.so"), "no estimate", "--profiles")
        self.bench("blur.so:tiny", "--policy=infill", "--profiles=saved")
        self.document("predict", "blur.so:tiny", "--duration=1ms", "--profiles=saved")

    def test_a_check_of_the_wrong_length_is_refused(self):
        self.build(SOURCE.replace("output<float>(size)", "output<float>(size + 1)"))
        self.assertIn("4004 bytes", self.bench("blur.so:tiny", code=2).stderr)

    def test_a_file_that_is_no_workload_is_refused_with_the_cause(self):
        self.assert_refused(("predict", "missing.so"), "missing.so", "No such file")
        self.assert_refused(("predict", self.write("text.so", SOURCE)), "shared library")
        self.assert_refused(("predict", BUILD / "lib" / "libinfill.so"), "INFILL_WORKLOAD")


@unittest.skipIf(in_cache("INFILL_TESTS") == "OFF", "built without the examples")
@unsanitized
class APolicy(CommandTest):
    def test_it_is_listed_tuned_and_compared_in_pairs(self):
        command = re.search(r"^build/bin/infill (predict .*shortest.*)", PAGE, re.MULTILINE)[1]
        program = BUILD / "bin" / "infill-shortest-first"
        text = self.run_program(program, *shlex.split(command)).stdout
        self.assertRegex(text, r"Tuned to:\n +shortest:depth=\d")
        self.assertRegex(text, r"Over \d+ pairs(?s:.*)\nshortest +-?\d+%")
