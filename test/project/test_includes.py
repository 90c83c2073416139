"""Tests scripts/check-includes, which `make lint` runs on the real folders."""

from harness import ROOT, CommandTest


class Includes(CommandTest):
    def check(self, file, header, code):
        (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
        source = self.write(file, f"#pragma once\n#include {header}\n")
        said = self.run_program(ROOT / "scripts" / "check-includes", self.folder, code=code).stderr
        source.unlink()
        return said

    def test_allows_earlier_folders_and_libraries(self):
        for header in ('"base/text.hpp"', '"packer/policy.hpp"', "<infill/error.hpp>", "<vector>"):
            self.check("packer/a.cpp", header, 0)
        self.check("bench/micro/a.cpp", '"test/support/files.hpp"', 0)

    def test_names_the_line_that_uses_a_later_folder(self):
        for file, header in (
            ("base/a.hpp", '"profiler/recording.hpp"'),
            ("include/infill/a.hpp", '"base/text.hpp"'),
            ("kernels/a.cu", "<bench/study/study.hpp>"),
            ("bench/study/a.cpp", '"test/support/files.hpp"'),
            ("base/a.cpp", '"../cli/outputs.hpp"'),
        ):
            self.assertIn(f"{file}:2: ", self.check(file, header, 1))
