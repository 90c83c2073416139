"""Checks the docs against the repository and the program: their code, links and worked examples.

A worked example is a `console` block. In it, `$ cat NAME` is followed by the text of an input file,
and `$ infill ...` by the command's standard output, in which a line of `...` stands for any lines.
"""

import re
import shlex
import textwrap
import unittest

from harness import NO_GPU, ROOT, TEST_DRIVER, CommandTest, needs_cuda

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("[!.]*/README.md")),
]


def prose(page):
    """Returns the page's text without its code blocks."""
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """Returns the anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def console_commands(page):
    """Yields each command of the page's worked examples, with the text that follows it."""
    for block in re.findall(r"^```console\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, text = entry.partition("\n")
            yield command, text


def single_spaced(text):
    return "".join(" ".join(line.split()) + "\n" for line in text.splitlines())


def output_pattern(shown):
    """Returns a regular expression for the whole output of which the docs show these lines."""
    lines = single_spaced(shown).splitlines(keepends=True)
    parts = (r"(?:.*\n)*?" if line == "...\n" else re.escape(line) for line in lines)
    return rf"\A{''.join(parts)}\Z"


class Readme(unittest.TestCase):
    def test_its_code_is_that_of_the_examples(self):
        readme = (ROOT / "README.md").read_text()
        examples = {"cpp": "two_tenants.cu", "python": "pytorch/three_models.py"}
        self.assertCountEqual(set(re.findall(r"```(\w+)", readme)), ["sh", *examples])
        for language, name in examples.items():
            example = (ROOT / "examples" / name).read_text()
            marked = re.search(r"README begin\n(.*?) *(//|#) README end", example, re.DOTALL)[1]
            self.assertEqual(
                re.findall(rf"```{language}\n(.*?)```", readme, re.DOTALL),
                [textwrap.dedent(marked)],
            )


class Links(unittest.TestCase):
    def test_every_relative_link_and_anchor_resolves(self):
        for page in PAGES:
            text = re.sub(r"`[^`\n]*`", "", prose(page))
            for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", text):
                with self.subTest(page=str(page.relative_to(ROOT)), link=link):
                    path, _, anchor = link.partition("#")
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))


class WorkedExamples(CommandTest):
    def run_examples(self, prefix, env, check):
        """Runs the commands that start with `prefix`, and calls `check(printed, shown)` on each."""
        count = 0
        for page in PAGES:
            for command, text in console_commands(page):
                if command.startswith("cat "):
                    self.write(command.removeprefix("cat "), text)
                elif command.startswith(prefix):
                    count += 1
                    with self.subTest(page=str(page.relative_to(ROOT)), command=command):
                        arguments = shlex.split(command.removeprefix(prefix))
                        check(self.infill(*arguments, env=env).stdout, text)
        self.assertGreater(count, 0)

    def assert_shows(self, printed, shown):
        if not re.match(output_pattern(shown), single_spaced(printed)):
            self.fail(f"The docs show:\n{shown}\nThe command printed:\n{printed}")

    def test_commands_print_what_the_docs_show(self):
        self.run_examples("infill ", NO_GPU, self.assert_shows)

    @needs_cuda
    def test_commands_on_the_test_driver_print_what_the_docs_show(self):
        def check(printed, shown):
            # The test driver's figures differ on every run, so lines with percentages are skipped.
            self.assert_shows(printed, re.sub(r"^.*\d%.*$", "...", shown, flags=re.MULTILINE))

        self.run_examples("scripts/with-test-gpu infill ", TEST_DRIVER, check)
