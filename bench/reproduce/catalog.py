"""Lists the results. Each key of `RESULTS` names a file in bench/results/predicted/."""

import re
import sys
from pathlib import Path

from reproduce.files import BIN, CORPUS, MEASUREMENTS, RECORDINGS, ROOT, SCENARIOS
from reproduce.result import Result

PYTHON = (sys.executable, "-B")

# This leaves out `equal`, which differs from `streams` only for elastic kernels.
NINE = "serial,streams,priority,partition,orion,reef,xsched,laxity,infill"
PROCESSES = "--device h100 --seeds 3 --policy time-slicing,mps,mps-priorities,run"
BLIND = "infill:footprints=0,infill:curves=0"
ABLATION = f"streams,infill,{BLIND},infill:right_sizing=0,infill:slack=0,infill:learning=0"

BERT = RECORDINGS / "h100_bert_small_infer.json.gz"
VIT = RECORDINGS / "h100_vit_infer.json.gz"
# The arena draws by position, so another order gives other mixes.
ARENA = (
    BERT,
    VIT,
    RECORDINGS / "h100_qwen05b.json.gz",
    RECORDINGS / "a100_particle_transformer_b2.json.gz",
    RECORDINGS / "a4000_bert_b8.sqlite",
    RECORDINGS / "a4000_resnet101_b8.sqlite",
    RECORDINGS / "a4000_mobilenetv2_b32.csv",
)
OTHER_ARENA = (
    RECORDINGS / "a100_alexnet_infer.json.gz",
    RECORDINGS / "b300_sglang_qwen3moe_decode_graph.json.gz",
    RECORDINGS / "rtx5080_mlp_cudagraph_train.json.gz",
    RECORDINGS / "v100_resnet50_train_2021.json.gz",
    RECORDINGS / "t4_power_iteration.sqlite",
    VIT,
    BERT,
    ROOT / "test" / "data" / "policy" / "long-kernels.json",
)

SWEEP = CORPUS / "measured" / "a4000_sm_scaling.csv"
TABLES = MEASUREMENTS / "tables"


def infill(command: str, scenario: str, options: str = "") -> Result:
    """Runs infill on `builtin:NAME`, or on a file in bench/scenario/, named without `.toml`."""
    if scenario.startswith("builtin:"):
        return Result((BIN / "infill", command, scenario, *options.split(), "--json"))
    file = SCENARIOS / f"{scenario}.toml"
    names = re.findall(r'"recordings/([^"]+)"', file.read_text(encoding="utf-8"))
    needs = tuple(RECORDINGS / name for name in names)
    return Result((BIN / "infill", command, file, *options.split(), "--json"), needs)


def predict(scenario: str, options: str = "") -> Result:
    return infill("predict", scenario, options)


def arena(workloads: tuple[Path, ...], options: str) -> Result:
    script = ROOT / "bench" / "arena.py"
    return Result((*PYTHON, script, BIN / "infill", *workloads, *options.split()), workloads)


def protect(options: str) -> Result:
    return predict("traces/protect", f"--seeds 3 {options}")


# The quickest come first.
RESULTS = {
    "demo": predict("builtin:demo"),
    "ablation": predict("builtin:demo", f"--policy {ABLATION}"),
    "syntix": predict("builtin:syntix", "--seeds 3"),
    # The policy's constants were chosen with seeds 1 to 5 in view, and not with this one.
    "syntix-unseen": predict(
        "builtin:syntix", "--seed 101 --mixes 200 --policy streams,equal,infill"
    ),
    **{
        mix: predict(f"builtin:{mix}", f"--policy time-slicing,{NINE}")
        for mix in ("protect", "protect-bursty", "seven", "reclaim-small", "reclaim-heavy")
    },
    "replicas": infill("plan", "builtin:replicas"),
    "replicas-matmul": infill("plan", "builtin:replicas-matmul", "--min-share 0"),
    "second-wave": predict("collective/second-wave", "--policy streams"),
    "contention": Result((BIN / "infill-fit-contention", "--json")),
    "scaling": Result(
        (BIN / "infill-fit-scaling", "/dev/stdin", "--json"),
        needs=(SWEEP, TABLES),
        fed_by=(*PYTHON, ROOT / "scripts" / "join-sweeps", SWEEP, TABLES),
    ),
    "measurements": Result(
        (*PYTHON, MEASUREMENTS / "check.py", BIN / "infill"),
        needs=(MEASUREMENTS / "check.py", TABLES),
    ),
    "traces-run": predict("traces/run", PROCESSES),
    "traces-run-busy": predict("traces/run-busy", PROCESSES),
    "traces-plan": infill("plan", "traces/seven"),
    "traces-ablation": protect(f"--policy {ABLATION}"),
    "traces-slower": protect("--policy infill --profile-error 0.2 --interference 2"),
    "traces-faster": protect("--policy infill --profile-error -0.2 --interference 2"),
    "traces-late": protect("--policy xsched,infill --completion-delay 60us"),
    "traces-reclaim-small": predict("traces/reclaim-small", f"--policy {NINE} --tune"),
    "traces-reclaim-heavy": predict("traces/reclaim-heavy", f"--policy {NINE} --tune"),
    "traces-six": predict("traces/six", "--seeds 3 --policy infill --goodput"),
    "traces-protect": protect(f"--policy {NINE} --tune"),
    "traces-protect-bursty": predict("traces/protect-bursty", f"--seeds 3 --policy {NINE} --tune"),
    "traces-seven": predict("traces/seven", f"--seeds 3 --policy {NINE} --tune --goodput"),
    "arena": arena(ARENA, f"--subjects infill,{BLIND},infill:footprints=0:curves=0"),
    "arena-lanes-off": arena(ARENA, "--lanes off"),
    "arena-others": arena(OTHER_ARENA, "--seed 1 --seed 2"),
    "arena-tuned": arena(ARENA, "--tune"),
}
