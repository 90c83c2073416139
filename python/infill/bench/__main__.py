"""Writes a scenario for the chosen models, and runs `infill bench` on it with host.py as host."""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import infill
from infill._files import program
from infill.bench.models import DEFAULT, STOCK

HOST = [sys.executable, "-m", "infill.bench.host"]


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="python -m infill.bench",
        description="Runs PyTorch models with random weights as tenants, under each policy.",
        epilog="Any other option goes to `infill bench`, such as --duration, --json or --html.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--models",
        type=lambda text: text.split(","),
        default=list(DEFAULT),
        metavar="A,B",
        help=f"from {', '.join(STOCK)} (default: the first four), or MODULE:FUNCTION",
    )
    parser.add_argument("--launch", choices=("captured", "eager"), default="captured")
    parser.add_argument("--batch", type=int, default=1, metavar="N")
    parser.add_argument("--protect", metavar="MODEL", help="give this one a rate and a target")
    parser.add_argument("--rate", type=float, default=100, help="its requests a second")
    parser.add_argument("--p99", default="1.25x", help="its target (default: 1.25x)")
    parser.add_argument(
        "--scenario",
        metavar="FILE",
        help='in place of the options above: tenants with workloads like "host:qwen@16"',
    )
    parser.add_argument(
        "--layers",
        type=int,
        metavar="N",
        help="cut the models from transformers, for a quick check",
    )
    parser.add_argument("--gpu", type=int, default=0, metavar="N")
    options, others = parser.parse_known_args()
    for name in options.models:
        if name not in STOCK and ":" not in name:
            parser.error(f"unknown model {name!r}; choose from {', '.join(STOCK)}")
    if len(set(options.models)) < len(options.models):
        parser.error("--models names a model twice")
    if options.protect not in (None, *options.models):
        parser.error("--protect must name one of --models")
    if options.batch < 1 or (options.layers is not None and options.layers < 1):
        parser.error("--batch and --layers must be at least 1")
    return options, others


def write_scenario(options: argparse.Namespace, folder: Path) -> Path:
    lines = ['duration = "2s"']
    for name in options.models:
        tenant = {
            "name": name,
            "workload": f"host:{name}@{options.batch}",
            "launch": "graph" if options.launch == "captured" else "recorded",
        }
        if name == options.protect:
            tenant |= {"rate": options.rate, "p99": options.p99}
        lines += ["[[tenant]]", *(f"{key} = {json.dumps(value)}" for key, value in tenant.items())]
    scenario = folder / "models.toml"
    scenario.write_text("\n".join(lines) + "\n")
    return scenario


def main() -> int:
    options, others = parse_arguments()
    try:
        if importlib.util.find_spec("torch") is None:
            raise infill.NoGpuError("PyTorch is missing. Run `pip install '.[bench]'`")
        with tempfile.TemporaryDirectory() as folder:
            scenario = options.scenario or write_scenario(options, Path(folder))
            host = [f"--host={word}" for word in (*HOST, options.layers) if word]
            command = [str(program()), "bench", str(scenario), f"--gpu={options.gpu}", *host]
            return subprocess.run([*command, *others], check=False).returncode
    except infill.Error as error:
        print(f"infill: error: {error}", file=sys.stderr)
        return {infill.InputError: 2, infill.NoGpuError: 3}.get(type(error), 1)


if __name__ == "__main__":
    sys.exit(main())
