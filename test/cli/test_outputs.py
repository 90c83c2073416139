"""Checks the one rule that protects users' files, on every kind of output."""

import gzip
import os
import shutil
import signal
import stat
import subprocess
import time

from harness import BUILD, INFILL, ROOT, TEST_DRIVER, CommandTest, needs_cuda

DATA = ROOT / "test" / "data" / "e9c67c0"
PREDICT = ("predict", "builtin:saxpy-tiny", "--policy=serial", "--duration=100us")
PLAN = ("plan", "builtin:saxpy-tiny", "--duration=100us")
PROGRAM = BUILD / "test" / "recorded_program"
# Each command ends with the option that names an output, and each output is of another kind.
WRITERS = [
    ("profile", DATA / "profile.json", "-o"),
    (*PREDICT, "--csv"),
    (*PREDICT, "--trace"),
    (*PREDICT, "--html"),
]
MORE_WRITERS = [
    ("profile", DATA / "recording.json.gz", "--trace"),
    ("profile", DATA / "profile.json", "--html"),
    (*PLAN, "--html"),
    ("fleet", DATA / "gpus.csv", "--html"),
]


class OutputTest(CommandTest):
    def contents(self):
        """Returns all that is in the test's folder, hidden files too."""
        paths = (path for path in self.folder.rglob("*") if "cache" not in path.parts)
        return {str(p.relative_to(self.folder)): p.is_file() and p.read_bytes() for p in paths}

    def assert_changes_nothing(self, arguments, *phrases, **options):
        before = self.contents()
        self.assert_refused(arguments, *phrases, **options)
        self.assertEqual(self.contents(), before)

    def shell(self, script, *arguments, code=0):
        """Runs a script in which "$@" is infill with these arguments."""
        return self.run_program("sh", "-c", script, "sh", INFILL, *arguments, code=code)


class Replacing(OutputTest):
    def test_another_file_is_replaced_only_with_force(self):
        for writer in WRITERS + MORE_WRITERS:
            with self.subTest(writer):
                notes = self.write("notes", "mine\n")
                self.assert_changes_nothing([*writer, "notes"], "notes: it exists", "--force")
                self.infill(*writer, "notes", "--force")
                self.assertNotEqual(notes.read_text(), "mine\n")

    def test_an_output_replaces_its_own_kind_and_no_other(self):
        for number, first in enumerate(WRITERS):
            for name in (f"{number}", f"{number}.gz"):
                self.write(name, "")
                self.infill(*first, name)
                self.infill(*first, name)
            for second in WRITERS:
                if second != first:
                    self.assert_changes_nothing([*second, f"{number}.gz"], "it exists")

    def test_a_forgotten_name_does_not_cost_the_first_file(self):
        for name in ("a.json.gz", "b.json.gz"):
            shutil.copy(DATA / "recording.json.gz", self.folder / name)
        self.assert_changes_nothing(["predict", "--trace", "a.json.gz", "b.json.gz"], "a.json.gz")
        logs = [shutil.copy(DATA / "gpus.csv", self.folder / name) for name in ("1.csv", "2.csv")]
        self.assert_changes_nothing(["fleet", "--html", *logs], "1.csv: it exists")

    def test_force_replaces_no_input_under_any_name(self):
        shutil.copytree(DATA.parent, self.folder / "data")
        self.folder /= "data/e9c67c0"
        (self.folder / "link").symlink_to("arrivals.txt")
        os.link(self.folder / "scenario.toml", self.folder / "twin")
        for name in ("arrivals.txt", "link", "twin", "device.json", "./swept-profile.json"):
            for command, option in (("predict", "--csv"), ("plan", "--html")):
                arguments = [command, "scenario.toml", option, name, "--force"]
                self.assert_changes_nothing(arguments, "also an input")
        self.assert_changes_nothing(["calibrate", "--fit=device.json", "-odevice.json"], "an input")

    def test_force_replaces_no_read_only_file(self):
        self.infill(*PREDICT, "--csv", "kept.csv")
        (self.folder / "kept.csv").chmod(0o444)
        self.assert_changes_nothing([*PREDICT, "--csv", "kept.csv", "--force"], "read-only")

    def test_two_outputs_cannot_share_a_file(self):
        self.assert_changes_nothing([*PREDICT, "--csv", "a", "--html", "./a"], "two outputs")

    def test_an_option_is_not_taken_for_a_forgotten_name(self):
        self.assert_changes_nothing([*PREDICT, "--csv", "--json"], "name is missing")
        self.assert_changes_nothing([*PLAN, "--export", "--force"], "name is missing")

    def test_a_link_and_permissions_are_kept(self):
        (self.folder / "link").symlink_to("real")
        self.shell('umask 022; "$@"', *PREDICT, "--csv", "link")
        real = self.folder / "real"
        self.assertEqual(stat.S_IMODE(real.stat().st_mode), 0o644)
        real.chmod(0o640)
        self.infill(*PREDICT, "--csv", "link")
        self.assertTrue((self.folder / "link").is_symlink())
        self.assertEqual(stat.S_IMODE(real.stat().st_mode), 0o640)


class Streams(OutputTest):
    def test_a_descriptor_is_appended_to(self):
        (self.folder / "link").symlink_to("/dev/stdout")
        for name, script in (
            ("/dev/stdout", '"$@" >>log'),
            ("link", '"$@" >>log'),
            ("/dev/fd/3", '"$@" 3>>log'),
            ("/proc/self/fd/3", '"$@" 3>>log'),
        ):
            log = self.write("log", "earlier\n")
            self.shell(script, *PREDICT, "--csv", name)
            self.assertRegex(log.read_text(), r"\Aearlier\nsource,policy,.*\npredicted,serial,")

    def test_a_descriptor_that_is_not_open_is_refused(self):
        self.assert_changes_nothing([*PREDICT, "--html", "a", "--csv", "/dev/fd/3"], "/dev/fd/3")

    def test_closed_streams_put_nothing_into_an_output(self):
        self.assertIn("warning", self.infill(*PREDICT, "--csv", "clean").stderr)
        for closed, code in (("2>&-", 0), ("2>/dev/full", 0), ("<&- 2>&-", 0), (">&- 2>&-", 1)):
            self.shell(f'rm -f out; "$@" {closed}', *PREDICT, "--csv", "out", code=code)
            self.assertEqual(self.contents()["out"], self.contents()["clean"])


class Interruptions(OutputTest):
    def start(self, *arguments, **options):
        env = os.environ | {"TMPDIR": str(self.folder)}
        process = subprocess.Popen([INFILL, *arguments], cwd=self.folder, env=env, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def wait_for(self, pattern):
        deadline = time.monotonic() + 60
        while not (found := list(self.folder.glob(pattern))):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)
        return found[0]

    def test_a_signal_leaves_nothing_half_written_or_unpacked(self):
        self.infill(*PREDICT, "--html", "page")
        before = self.contents()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # A piped database is unpacked into a temporary folder, until the pipe ends.
            process = self.start(
                *("profile", "/dev/stdin", "--html", "page"),
                stdin=subprocess.PIPE,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            process.stdin.write(b"SQLite format 3\0" + bytes(8 << 20))
            process.stdin.flush()
            for pattern in (".infill-*", "infill-*"):
                self.assertEqual(stat.S_IMODE(self.wait_for(pattern).stat().st_mode), 0o700)
            process.send_signal(number)
            self.assertEqual(process.wait(), -number)
            self.assertEqual(self.contents(), before)

    def test_a_closed_pipe_leaves_nothing_half_written(self):
        reading, writing = os.pipe()
        os.close(reading)
        process = self.start(*PREDICT, "--csv", "/dev/stdout", "--html", "page", stdout=writing)
        os.close(writing)
        self.assertEqual(process.wait(), -signal.SIGPIPE)
        self.assertEqual(self.contents(), {})

    def test_a_full_disk_leaves_nothing_half_written(self):
        export = ("plan", DATA / "scenario.toml", "--mode=infill", "--export", "new/folder")
        for arguments in ((*PREDICT, "--html", "page"), export):
            result = self.shell('ulimit -f 1; "$@"', *arguments, code=2)
            self.assertIn("cannot be written: File too large", result.stderr)
            self.assertEqual(self.contents(), {})


class Exports(OutputTest):
    def export(self, mode, *arguments):
        return (*PLAN, "--mode", mode, "--export", "out", *arguments)

    def exported(self):
        out = self.folder / "out"
        return [str(path.relative_to(out)) for path in out.rglob("*") if path.is_file()]

    def test_an_earlier_export_is_replaced_whole(self):
        self.infill(*self.export("infill"))
        exported = self.document(*self.export("dedicated"))["exported"]
        self.assertCountEqual(self.exported(), exported)
        self.assertFalse((self.folder / "out" / "profiles").exists())

    def test_edits_and_other_files_need_force(self):
        self.infill(*self.export("mps"))
        workloads = self.folder / "out" / "workloads.yaml"
        original = workloads.read_text()
        workloads.write_text(original.replace("YOUR-IMAGE", "mine"))
        self.assert_changes_nothing(
            self.export("mps"), "workloads.yaml, which was edited", "--force"
        )
        self.infill(*self.export("mps", "--force"))
        self.assertEqual(workloads.read_text(), original)

        notes = self.write("out/notes", "mine")
        self.assert_changes_nothing(self.export("mps"), "notes, which is not from an export")
        self.infill(*self.export("mps", "--force"))
        self.assertEqual(notes.read_text(), "mine")

    def test_backups_saved_profiles_and_additions_are_not_taken_for_the_export(self):
        self.infill(*self.export("infill"))
        out = self.folder / "out"
        (profile,) = out.glob("profiles/*")
        for path, text in (
            (out / "workloads-backup.yaml", (out / "workloads.yaml").read_text()),
            (out / "profiles" / "mine.json", profile.read_text()),
            (profile, profile.read_text().replace("estimated", "measured")),
        ):
            path.write_text(text)
            self.assert_changes_nothing(self.export("mps"), f"it holds {path.relative_to(out)}")
            self.infill(*self.export("mps", "--force"))
            self.assertEqual(path.read_text(), text)
            path.unlink()
            self.infill(*self.export("infill"))
        with (out / "workloads.yaml").open("a") as workloads:
            workloads.write("---\nkind: Service\n")
        self.assert_changes_nothing(self.export("mps"), "workloads.yaml, which was edited")

    def test_the_report_may_go_into_the_folder(self):
        (self.folder / "out").mkdir()
        exported = self.document(*self.export("mps", "--html=out/page"))["exported"]
        self.assertCountEqual(self.exported(), [*exported, "page"])

    def test_force_spares_inputs_and_read_only_files(self):
        self.infill(*self.export("infill"))
        (profile,) = (self.folder / "out").glob("profiles/*")
        self.assert_changes_nothing(["plan", profile, "--export=out", "--force"], "also an input")
        profile.chmod(0o444)
        self.assert_changes_nothing(self.export("mps", "--force"), "read-only")


class Content(OutputTest):
    def test_reports_hold_no_absolute_path(self):
        data = shutil.copytree(DATA.parent, self.folder / "private-name") / "e9c67c0"
        self.write(data / "plain.csv", "index, memory.used [MiB]\n0, 900 MiB\n")
        self.write(data / "other.csv", "index, memory.used [MiB]\n0, 900 MiB\n0, [N/A]\n")
        page, timeline = ("--html", self.folder / "page"), ("--trace", self.folder / "timeline")
        for arguments in (
            ("profile", data / "recording.json.gz", *timeline, "-o", "saved"),
            ("predict", data / "scenario.toml", "--policy=serial", *timeline, "--csv=table"),
            ("plan", data / "scenario.toml", "--mode=infill", "--export", self.folder / "out"),
            ("fleet", data / "gpus.csv", data / "plain.csv", data / "other.csv"),
        ):
            outputs = [self.infill(*arguments, *page, *form).stdout for form in ((), ("--json",))]
            outputs += [p.read_text() for p in self.folder.glob("[!c]*") if p.is_file()]
            outputs += [p.read_text() for p in self.folder.glob("out/**/*.*")]
            for output in outputs:
                self.assertNotIn(self.folder.name, output, arguments[0])

    def test_logs_with_one_base_name_stay_apart(self):
        logs = []
        for node in ("node1", "node2"):
            (self.folder / node).mkdir()
            logs.append(self.write(f"{node}/smi.csv", "index, memory.used [MiB]\n0, 900 MiB\n"))
        names = [gpu["name"] for gpu in self.document("fleet", *logs, logs[0])["devices"]]
        self.assertCountEqual(names, ["0 in node1/smi.csv", "0 in node2/smi.csv"])

    def test_a_name_is_no_formula_in_the_table(self):
        self.write("s.toml", '[[tenant]]\nname = "=1+1"\nworkload = "builtin:saxpy-tiny"')
        self.infill("predict", "s.toml", "--duration=100us", "--policy=serial", "--csv=table")
        self.assertIn(",'=1+1,", (self.folder / "table").read_text())


@needs_cuda
class OnTheCard(OutputTest):
    def record(self, *program, code=0):
        return self.infill("record", "-o", "run.gz", "--", *program, code=code, env=TEST_DRIVER)

    def launches(self, name):
        return self.document("profile", name)["launches"]

    def test_another_file_is_refused_before_any_work(self):
        self.write("notes", "mine")
        for arguments in (("record", "-onotes", "--", "touch", "ran"), ("calibrate", "-onotes")):
            self.assert_changes_nothing(arguments, "notes: it exists", env=TEST_DRIVER)

    def test_saved_profiles_replace_only_profiles(self):
        bench = ("bench", *PREDICT[1:], "--seeds=1", "--profiles=kept")
        self.infill(*bench, env=TEST_DRIVER)
        self.infill(*bench, env=TEST_DRIVER)
        self.write("kept/saxpy-tiny.json", "mine")
        self.assert_changes_nothing(bench, "it exists", env=TEST_DRIVER)

    def test_a_failed_run_is_saved_beside_the_good_recording(self):
        self.record("sh", "-c", '"$0"; "$0"', PROGRAM)
        for number in (1, 2):
            said = self.record(PROGRAM, "fail", code=42).stderr
            self.assertIn(f"infill profile failed-{number}-run.gz", said)
            self.assertEqual(self.launches(f"failed-{number}-run.gz"), 3)
        self.assertEqual(self.launches("run.gz"), 6)

    def test_a_run_whose_records_are_cut_off_keeps_the_good_recording(self):
        self.record("sh", "-c", '"$0"; "$0"', PROGRAM)
        said = self.record("sh", "-c", '"$0"; printf E{ >>"$INFILL_SPOOL"', PROGRAM).stderr
        self.assertIn("Check that the disk has room", said)
        self.assertEqual((self.launches("run.gz"), self.launches("failed-1-run.gz")), (6, 3))

    def test_a_run_is_saved_even_if_its_name_has_been_taken(self):
        self.record("sh", "-c", '"$0"; echo mine >run.gz', PROGRAM)
        self.assertEqual(self.contents()["run.gz"], b"mine\n")
        self.assertEqual(self.launches("failed-1-run.gz"), 3)

    def test_a_run_that_the_user_stops_replaces_the_recording(self):
        self.record("sh", "-c", '"$0"; "$0"', PROGRAM)
        self.record("sh", "-c", '"$0"; kill $PPID; exec sleep 60', PROGRAM, code=143)
        self.assertEqual(self.launches("run.gz"), 3)
        self.assertEqual(list(self.contents()), ["run.gz"])
        self.assertIn(b"infill_recording", gzip.decompress(self.contents()["run.gz"]))
