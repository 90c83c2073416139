import json

from harness import CORPUS, ROOT, CommandTest, needs_corpus

DATA = ROOT / "test" / "data"
HEAT = ROOT / "test" / "data" / "profiles" / "heat.json"
VIT = CORPUS / "kineto" / "h100_vit_infer.json.gz"


class Profile(CommandTest):
    def test_table_says_where_its_figures_come_from(self):
        table = self.infill("profile", HEAT).stdout
        for phrase in ("(estimated)", "(predicted)", "infill_heat", "small grid"):
            self.assertIn(phrase, table)

    def test_bad_input_writes_nothing(self):
        for content, cause in (("", "empty"), ('{"traceEvents":[{"a', "cut off"), ("hi", "format")):
            trace = self.write("trace", content)
            self.assert_refused(["profile", trace, "-o", "out", "--trace", "t"], str(trace), cause)
        self.assertEqual(list(self.folder.iterdir()), [trace])

    def test_never_overwrites_its_input(self):
        copy = self.write("heat.json", HEAT.read_text())
        self.assert_refused(["profile", copy, "-o", "./heat.json"], "also an input")

    def test_bad_arguments(self):
        self.assert_refused([], "--help")
        self.assert_refused(["profil"], 'did you mean "profile"')
        self.assert_refused(["profile"], "infill profile --help")
        self.assert_refused(["profile", "absent"], "absent", "No such file")
        self.assert_refused(["profile", HEAT, "--device", "a100"], "a100-80gb", "a100-40gb")

    def test_format_1_files_keep_opening(self):
        for name in ("recording-format-1.json", "profile-format-1.json"):
            profile = self.document("profile", DATA / name)
            self.assertEqual(profile["launches"], 3)
            self.assertEqual(profile["kernel_time_us"], 30.5)
            self.assertEqual(profile["device"]["sms"], 132)
            self.assertEqual({k["short_name"] for k in profile["kernels"]}, {"saxpy", "reduce"})


@needs_corpus
class Corpus(CommandTest):
    def test_json_has_the_promised_fields(self):
        kernel = next(
            k for k in self.document("profile", VIT)["kernels"] if k["grid"] == [7, 24, 4]
        )
        expected = {
            "block": [256, 1, 1],
            "registers": 36,
            "shared_bytes": 2112,
            "launches": 1,
            "duration_us": 2.208,
            "blocks_per_sm": 6,
            "limited_by": "registers",
            "scaling_source": "predicted",
        }
        self.assertEqual({key: kernel[key] for key in expected}, expected)
        self.assertLessEqual(kernel["scaling"][0]["sms"], 8)
        self.assertEqual(kernel["scaling"][-1], {"sms": 132, "duration_us": 2.208})
        self.assertIn(kernel["needed_sms"], [point["sms"] for point in kernel["scaling"]])

    def test_a_saved_profile_gives_the_same_report_as_its_recording(self):
        direct = self.document("profile", VIT, "-o", "vit.profile", "--trace", "timeline.json")
        self.assertEqual(self.document("profile", "vit.profile"), direct)
        events = json.loads((self.folder / "timeline.json").read_text())["traceEvents"]
        self.assertEqual(sum(event["ph"] == "X" for event in events), 154 + 2)  # 2 are memsets.

    def test_only_kernels_launched_in_the_step_are_replayed(self):
        self.infill("profile", CORPUS / "kineto" / "h100_qwen05b.json.gz", "-o", "qwen")
        (request,) = json.loads((self.folder / "qwen").read_text())["requests"]
        self.assertEqual(sum(isinstance(step[0], int) for step in request), 1029)
