"""Writes scenarios for `plan`, and reads what it exports."""

import json
import sys
import unittest

from harness import ROOT, CommandTest

sys.path.append(str(ROOT / ".tools" / "python"))
try:
    import yaml
except ImportError:
    yaml = None

needs_yaml = unittest.skipUnless(yaml, "run scripts/install-deps promtool")


def tenant(name, workload="mlp-small", **keys):
    """Returns a [[tenant]] table. A workload is built in unless it is a path. None drops a key."""
    source = f"builtin:{workload}" if isinstance(workload, str) else str(workload)
    keys = {"name": name, "workload": source, "memory": "2Gi", **keys}
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value is not None)
    return "[[tenant]]\n" + "".join(lines)


PROTECT = tenant("Web API", rate=4000, p99="500us") + tenant("batch", "triad")


class PlanTest(CommandTest):
    def scenario(self, tenants, device="h100", duration="40ms"):
        keys = {"device": device, "duration": duration}
        head = "".join(f'{key} = "{value}"\n' for key, value in keys.items() if value)
        return self.write("mix.toml", head + tenants)

    def plan(self, tenants, *arguments, **keys):
        return self.modes(self.scenario(tenants, **keys), *arguments)

    def modes(self, *arguments):
        self.report = self.document("plan", *arguments)
        return {mode["name"]: mode for mode in self.report["modes"]}

    def headline(self, *arguments):
        return self.infill("plan", *arguments).stdout.splitlines()[1]

    def export(self, tenants, mode, *arguments, folder="out", **keys):
        """Returns the documents of each YAML file that is exported, by the file's name."""
        self.planned = self.plan(tenants, "--mode", mode, "--export", folder, *arguments, **keys)[
            mode
        ]
        out = self.folder / folder
        names = [str(path.relative_to(out)) for path in out.rglob("*") if path.is_file()]
        self.assertCountEqual(names, self.report["exported"])
        return {
            name: list(yaml.safe_load_all((out / name).read_text()))
            for name in names
            if name.endswith(".yaml")
        }


def of_kind(documents, kind):
    return {one["metadata"]["name"]: one for one in documents if one["kind"] == kind}


def pod_specs(documents):
    deployments = of_kind(documents, "Deployment")
    return {name: one["spec"]["template"]["spec"] for name, one in deployments.items()}
