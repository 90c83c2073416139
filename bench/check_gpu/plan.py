"""Defines the steps of `check-gpu`, in the order in which they run."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from .step import Step

TRANSFORMERS = ("torch", "transformers")
# The policies to compare on the built-in scenarios, whose kernels stand in for real models.
BUILTIN_POLICIES = ["time-slicing", "streams", "priority", "infill"]


@dataclass(frozen=True)
class Plan:
    """Builds the steps, with commands that run the programs in the folder `bundle`."""

    bundle: Path
    is_brief: bool = False
    """Whether to use tiny workloads and runs, which show only that every step works."""
    on_test_driver: bool = False

    def groups(self) -> dict[str, list[Step]]:
        return {
            "headlines": self._headlines(),
            "tests": self._tests(),
            "probes": self._probes(),
            "extras": self._extras(),
            "hangers": self._hangers(),
        }

    def first(self) -> Step:
        """Returns the step that finds the GPU, which runs before any other."""
        return self._probe("device", 2)

    # Returns the main benchmarks. Lanes are green contexts, which may hang a card, so each
    # benchmark runs first without lanes, and with them only after the step `proof` has shown that
    # they work.
    def _headlines(self) -> list[Step]:
        without_lanes = self._tuned("traces-protect", "priority", "xsched", "infill")
        with_lanes = self._tuned("traces-protect", "partition", "infill")
        small = self._tuned("traces-reclaim-small", "streams", "partition", "infill")
        return [
            self._syntix("syntix-lanes-off", 30, ["direct", "streams", "equal", "infill"], 1, 0),
            self._models("bert-qwen-lanes-off", 40, "bert-qwen", without_lanes),
            self._models("eight-small-lanes-off", 30, "eight-small", ["streams", "infill"]),
            replace(
                self._models("run-lanes-off", 80, "bert-training", ["time-slicing", "run"]),
                modules=(*TRANSFORMERS, "torchvision"),
            ),
            Step("proof", 8, (self._bin("infill"), "doctor", "--json"), "doctor.json"),
            self._models("bert-qwen", 38, "bert-qwen", with_lanes),
            self._models("eight-small", 33, "eight-small", small),
            self._syntix("syntix", 50, ["streams", "partition", "equal", "infill"], 1, 4),
        ]

    def _tests(self) -> list[Step]:
        infill, tests = self._bin("infill"), self._bin("infill-gpu-tests")
        runtime = "it holds the real CUDA runtime, which refuses the test driver"
        sanitizer = ("compute-sanitizer", "--error-exitcode", "1")
        smoke = ("bench", "builtin:smoke", "--policy=infill", "--seeds=1", "--no-predict")
        return [
            Step(
                "calibrate",
                15,
                (infill, "calibrate", "--no-predict", "--json"),
                "calibration.json",
                needs=("proof",),
            ),
            Step("gpu-tests", 25, (tests, "--gtest_filter=-*Green*")),
            Step("pytorch-tests", 15, self._script("torch_check.py"), modules=TRANSFORMERS),
            Step("run-tests", 12, self._script("run_check.py", infill), modules=("torch",)),
            Step(
                "pytorch-example",
                18,
                self._script("three_models.py", "--random-weights"),
                modules=TRANSFORMERS,
            ),
            Step("example", 2, (self._bin("infill-two-tenants"),), only_on_a_card=runtime),
            Step("thrust-memory", 2, (self._bin("infill-thrust-memory"),), only_on_a_card=runtime),
            Step(
                "lone-tenant",
                5,
                (self._bin("infill-card-benchmark"), "--benchmark_format=json"),
                "probes/lone-tenant.json",
            ),
            Step(
                "memcheck",
                8,
                (infill, *smoke, "--lanes=off"),
                sanitizer=(*sanitizer, "--report-api-errors", "no"),
            ),
            Step(
                "racecheck",
                8,
                (tests, "--gtest_filter=*SameBitsAtAnyGeometry"),
                sanitizer=(*sanitizer, "--tool", "racecheck"),
            ),
        ]

    def _probes(self) -> list[Step]:
        return [
            self._probe("costs", 3),
            self._probe("costs", 3, connections=8),
            self._probe("connections", 1),
            self._probe("connections", 1, connections=8),
            self._probe("cutting", 3),
            self._probe("neighbours", 6),
            self._probe("short-beside-long", 3),
            self._probe("small-graphs", 2),
            self._probe("splits", 2),
            *self._recording("pytorch", 10, self._script("torch_probe.py"), "request", ("torch",)),
        ]

    def _extras(self) -> list[Step]:
        others = self._tuned("traces-protect", "streams", "orion", "reef")
        eager = ["direct", "streams", "priority", "infill"]
        return [
            self._builtin("suite", 90, ["infill"], "20ms"),
            self._builtin("reclaim-small", 12, BUILTIN_POLICIES, "200ms"),
            self._builtin("reclaim-heavy", 9, BUILTIN_POLICIES, "200ms"),
            self._builtin("protect", 14, BUILTIN_POLICIES, "1400ms"),
            self._builtin("protect-bursty", 22, BUILTIN_POLICIES, "2800ms"),
            self._builtin("seven", 32, BUILTIN_POLICIES, "2s"),
            self._models("bert-qwen-others-lanes-off", 48, "bert-qwen", others),
            replace(
                self._models("eager-models-lanes-off", 45, "eager-models", eager),
                modules=("torch", "torchvision"),
            ),
            *self._recording("workloads", 8, (self._bin("infill-probe"), "workloads"), "triad*"),
        ]

    # Returns the steps that may hang a card: they try green contexts without a lane proof, or stall
    # the card on purpose.
    def _hangers(self) -> list[Step]:
        tests = self._bin("infill-gpu-tests")
        # In this test a kernel writes to an invalid address. The driver logs the fault and destroys
        # that process's context.
        wild = ("--gtest_also_run_disabled_tests", "--gtest_filter=*IllegalAddress*")
        return [
            self._probe("rules", 2),
            self._probe("sm-ids", 2),
            self._probe("green-kernels", 3),
            self._probe("green-neighbours", 6),
            self._probe("waiting-lines", 3),
            self._probe("priorities", 4),
            self._probe("lazy-load", 2),
            self._probe("graphs", 2),
            Step("green-tests", 4, (tests, "--gtest_filter=*Green*")),
            self._probe("green-libraries", 3),
            Step("green-pytorch", 12, self._script("torch_check.py", "green"), modules=("torch",)),
            Step("sticky-error", 2, (tests, *wild)),
        ]

    def _bin(self, name: str) -> str:
        return str(self.bundle / "bin" / name)

    def _script(self, name: str, *arguments: str) -> tuple[str, ...]:
        return (sys.executable, str(self.bundle / "share" / name), *arguments)

    def _tuned(self, prediction: str, *policies: str) -> list[str]:
        """Returns each policy with the settings that were best for it in the named prediction."""
        report = json.loads((self.bundle / "share/predicted" / f"{prediction}.json").read_text())
        settings = {policy["name"]: policy["ran_as"] for policy in report["policies"]}
        return [settings[name] for name in policies]

    def _probe(self, probe: str, seconds: int, connections: int = 32) -> Step:
        name = probe if connections == 32 else f"{probe}-{connections}"
        return Step(
            name,
            seconds,
            (self._bin("infill-probe"), probe),
            f"probes/{name}.jsonl",
            environment={"CUDA_DEVICE_MAX_CONNECTIONS": str(connections)},
        )

    def _recording(
        self,
        name: str,
        seconds: int,
        program: tuple[str, ...],
        requests: str,
        modules: tuple[str, ...] = (),
    ) -> list[Step]:
        """Returns steps that record a program and profile the NVTX ranges named by `requests`."""
        infill, file = self._bin("infill"), f"recordings/{name}.json.gz"
        record = Step(f"record-{name}", seconds, (infill, "record", "-o", file, "--", *program))
        profile = Step(
            f"profile-{name}",
            1,
            (infill, "profile", file, "--json", f"--range={requests}"),
            f"probes/profile-{name}.json",
            needs=(record.name,),
        )
        return [replace(step, modules=modules) for step in (record, profile)]

    def _bench(
        self, name: str, seconds: int, program: tuple[str, ...], policies: list[str], proof: str
    ) -> Step:
        """Returns a benchmark step without predictions. A `-lanes-off` name turns lanes off."""
        has_lanes = not name.endswith("-lanes-off")
        # On a card, work gets a lane only if the lane proof passed for its kind. The test driver
        # cannot pass the proof for library kernels, but cannot hang either, so there all work gets
        # a lane.
        lanes = "off" if not has_lanes else "all" if self.on_test_driver else "proved"
        options = (
            f"--policy={','.join(policies)}",
            f"--lanes={lanes}",
            f"--profiles=profiles/{name}",
            f"--html=pages/{name}.html",
            "--no-predict",
            "--json",
        )
        return Step(
            name,
            seconds,
            (*program, *options),
            f"results/{name}.json",
            needs=("proof", "calibrate") if has_lanes else ("calibrate",),
            proof=proof if lanes == "proved" else "",
        )

    def _builtin(
        self,
        name: str,
        seconds: int,
        policies: list[str],
        duration: str,
        seeds: int = 1,
        proof: str = "",
        options: tuple[str, ...] = (),
    ) -> Step:
        scenario = f"builtin:{name.removesuffix('-lanes-off')}"
        mix = (scenario, *options, *(["--tiny"] if self.is_brief else []))
        size = ("--duration=2ms", "--seeds=1")
        if not self.is_brief:
            size = (f"--duration={duration}", f"--seeds={seeds}")
        program = (self._bin("infill"), "bench", *mix, *size)
        return replace(self._bench(name, seconds, program, policies, proof), prediction=mix)

    def _syntix(self, name: str, seconds: int, policies: list[str], seeds: int, mixes: int) -> Step:
        return self._builtin(
            name, seconds, policies, "50ms", seeds, "green kernels", (f"--mixes={mixes}",)
        )

    # Returns a benchmark of PyTorch models. It does one long run instead of several seeds, since
    # each run captures every model again.
    def _models(self, name: str, seconds: int, scenario: str, policies: list[str]) -> Step:
        file = f"scenarios/{scenario}.toml"
        brief = ("--layers=1", "--duration=10ms") if self.is_brief else ()
        program = (sys.executable, "-m", "infill.bench", f"--scenario={file}", "--seeds=1", *brief)
        step = self._bench(name, seconds, program, policies, "green libraries")
        return replace(step, modules=TRANSFORMERS, prediction=(file,))


def choose(groups: dict[str, list[Step]], names: list[str]) -> list[Step]:
    """Returns the named steps and groups with their prerequisites, or every step for no names."""
    steps = {step.name: step for group in groups.values() for step in group}
    waiting = [step for name in names or groups for step in groups.get(name) or [steps[name]]]
    chosen = set()
    while waiting:
        step = waiting.pop()
        chosen.add(step.name)
        waiting += [steps[name] for name in step.needs if name not in chosen]
    return [step for name, step in steps.items() if name in chosen]
