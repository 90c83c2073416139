"""Tests the pages that `--html` writes, as a browser shows them."""

import re
import shutil
import unittest
from html.parser import HTMLParser

from harness import ROOT, CommandTest
from made_traces import Trace

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
NAME = "</title><script>document.write('ran')</script>&\"<img src=x>"


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.attributes = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append((self.tags[-1] if self.tags else "", data))

    def text_of(self, tag):
        return [text for where, text in self.texts if where == tag and text.strip()]


@unittest.skipUnless(BROWSER, "no Chromium")
class Pages(CommandTest):
    def browse(self, *options):
        flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
        home = f"--user-data-dir={self.folder / 'browser'}"
        dom = self.run_program(
            BROWSER, *flags.split(), *options, home, (self.folder / "page.html").as_uri()
        )
        return Elements(dom.stdout)

    def render(self, *arguments):
        printed = self.infill(*arguments, "--html", "page.html").stdout
        page = self.browse()
        self.assertEqual(page.tags[page.tags.index("body") + 1], "h1")
        # In a terminal, the sentences that qualify the headline follow it on its line.
        headline, (title,) = printed.splitlines()[1], page.text_of("h1")
        qualifiers = [
            text for text in page.text_of("li") if text.endswith(".") and text in headline
        ]
        self.assertEqual(" ".join([title, *qualifiers]), headline)
        self.assertFalse({"script", "img", "link", "iframe"} & set(page.tags))
        for name, value in page.attributes:
            self.assertNotIn(name, ("src", "href"))
            self.assertIsNone(re.search(r"\b(nan|inf)\b", value or ""), value)
        return page

    def test_a_prediction_has_its_charts_and_names_stay_text(self):
        text = f"""duration = "5ms"
            [[tenant]]
            name = '''{NAME}'''
            workload = "builtin:mlp-small"
            rate = 2000
            p99 = "1ms"
            [[tenant]]
            name = "batch"
            workload = "builtin:matmul"
        """
        page = self.render("predict", self.write("mix.toml", text), "--sweep", "--pairs")
        captions = " | ".join(page.text_of("figcaption"))
        self.assertRegex(
            captions, "before packing: serial.*after packing: infill.*Latency.*Scaling"
        )
        self.assertTrue(any(text.startswith(NAME[:30]) for text in page.text_of("td")))
        self.assertIn("PREDICTED", page.text_of("p")[0])
        # There is a circle for each policy, and one at the need of the elastic kernel.
        self.assertEqual(page.tags.count("circle"), 10 + 1)

    def test_a_profile_has_its_charts(self):
        page = self.render("profile", ROOT / "kernels" / "profiles" / "sort.json")
        self.assertRegex(" ".join(page.text_of("figcaption")), "median step.*Scaling")

    def test_a_step_is_drawn_with_its_gaps(self):
        trace = Trace()
        trace.launch("gemm_128x128", 0, 100)
        trace.launch("gemm_128x128", 900, 100)
        self.infill("profile", self.write("trace", trace.text()), "--html", "page.html")
        band = re.search(
            r'<path d="([^"]*)"[^>]*><title>useful', (self.folder / "page.html").read_text()
        )
        heights = [float(y) for y in re.findall(r"V([\d.]+)", band[1])]
        self.assertAlmostEqual(heights.count(max(heights)) / len(heights), 0.8, delta=0.02)

    def test_no_table_is_clipped_at_1280_pixels(self):
        trace = Trace()
        for number in range(3):
            trace.add("cpu_op", f"aten::{'w' * 70}{number}", 10**9 * number - 5, 4)
            trace.launch("W" * 200, 10**9 * number, 10**8, blocks=2**31 - 1)
        path = self.write("w" * 200, trace.text())
        self.infill("profile", path, "--compare", path, "--html", "page.html")
        self.assertRegex(self.hidden_pixels(1280, "body, .scroll"), r"^0(,0){5,}$")

    def hidden_pixels(self, width, selector):
        """Returns by how much each selected element overflows in a window of that width."""
        # The page allows no script, so this one runs in a copy that lacks that rule. A headless
        # window has a least width, so the script narrows the page itself.
        page = re.sub("<meta http-equiv[^>]*>", "", (self.folder / "page.html").read_text())
        script = f"""<script>document.documentElement.style.width = '{width}px';
            document.title = [...document.querySelectorAll('{selector}')]
            .map(e => e.scrollWidth - e.clientWidth)</script>"""
        self.write("page.html", page.replace("</body>", script + "</body>"))
        return self.browse("--window-size=1280,900").text_of("title")[0]

    def test_a_plan_opens_with_its_cost_and_fits_wide_and_narrow_windows(self):
        service = "[[tenant]]\nname = '{}'\nworkload = 'builtin:mlp-tiny'\n"
        service += "memory = '30Gi'\nrate = 2000\np99 = '{}'\n"
        mix = "duration = '50ms'\n" + service.format("W" * 60, "5ms") + "copies = 20\n"
        page = self.render("plan", self.write("mix.toml", mix), "--price=2", "--currency=EUR")
        self.assertEqual(page.text_of("b")[:6:2], ["10 GPUs", "14,600 EUR", "14,600 EUR"])
        self.assertEqual(page.attributes.count(("class", "node")), 2)
        self.assertEqual(page.attributes.count(("class", "gauge good")), 20)
        self.assertRegex(self.hidden_pixels(1280, "body, .scroll, .node, .gauge"), r"^0(,0){20,}$")
        self.assertRegex(self.hidden_pixels(400, "body, .key, .node, .gauge"), r"^0(,0){20,}$")

        page = self.render(
            "plan", self.write("mix.toml", mix + service.format("late", "1us")), "--force"
        )
        classes = [value for name, value in page.attributes if name == "class"]
        self.assertEqual((classes.count("gauge bad"), classes.count("tenant alarm")), (1, 1))
        self.assertLess(classes.index("gauge bad"), classes.index("gauge good"))

    def test_a_plan_and_a_fleet_keep_names_as_text(self):
        mix = f"duration = '5ms'\n[[tenant]]\nname = '''{NAME}'''\nworkload = 'builtin:heat'"
        mix += "\np99 = '1s'"
        pod = NAME.replace('"', '\\"')
        log = "".join(
            f'DCGM_FI_DEV_FB_USED{{UUID="GPU-0",pod="{pod}"}} 0 178308{i}000000\n' for i in range(3)
        )
        for command, text in (("plan", mix), ("fleet", log)):
            page = self.render(command, self.write("input", text))
            self.assertTrue(any(cell.startswith(NAME[:30]) for cell in page.text_of("td")))
            self.assertIn("svg", page.tags)

    def test_a_fleet_has_dates_and_a_strip_of_states_for_each_gpu(self):
        rows = (
            f"2026/07/{1 + hour // 24:02} {hour % 24:02}:00:00, {gpu}, 9000, "
            f"{50 * (gpu or hour < 24)}\n"
            for hour in range(96)
            for gpu in (0, 1)
        )
        header = "timestamp, index, memory.used, utilization.gpu\n"
        page = self.render("fleet", self.write("log", header + "".join(rows)))
        self.assertEqual(page.text_of("text").count("2026-07-03"), 3)
        self.assertEqual(page.text_of("span"), ["log #0", "log #1"])
        self.assertEqual(page.text_of("title")[-3:], ["working", "held, idle", "working"])
        widths = [value for name, value in page.attributes if name == "width"]
        self.assertEqual(widths, ["60", "180", "240"])
        self.assertEqual(self.hidden_pixels(400, "body"), "0")

    def test_a_page_does_not_replace_an_input(self):
        mix = self.write("mix.toml", '[[tenant]]\nname = "a"\nworkload = "builtin:heat"')
        self.assert_refused(["predict", mix, "--html", mix], "would be lost")
