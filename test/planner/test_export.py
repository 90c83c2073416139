"""Tests the files that `plan --export` writes. test_kubernetes.py applies them."""

import json
import sys
import unicodedata

import tomllib
from harness import BUILD, TEST_DRIVER, needs_cuda, unsanitized
from plans import PROTECT, PlanTest, needs_yaml, of_kind, pod_specs, tenant, yaml

ODD_NAMES = [
    *(
        "=1+1",
        "<script>x()</script>&\"'",
        "a\nb: c",
        "a\tb: c",
        "\x1b[31mred",
        "\x9b31m",
        "rtl\u202eabc",
    ),
    *("ls\u2028x\x85y", "del\x7f", "yes", "{0}{", "x" * 300, "\xe9" * 300, "../up", "\ufffe"),
]


def variables_of(spec):
    return {one["name"]: one["value"] for one in spec["containers"][0]["env"]}


@needs_yaml
class Export(PlanTest):
    def test_a_deployment_has_the_tenants_program_and_its_gpus_claim(self):
        program = {"image": "registry.example/chat:1.4", "command": ["sh", "-c", "a\nb\n", "1"]}
        files = self.export(tenant("Chat", rate=100, min_replicas=2, **program), "dedicated")
        self.assertEqual(
            list(of_kind(files["workloads.yaml"], "ResourceClaim")), ["gpu-0", "gpu-1"]
        )
        spec = pod_specs(files["workloads.yaml"])["chat-2"]
        self.assertEqual({key: spec["containers"][0][key] for key in program}, program)
        self.assertEqual(spec["resourceClaims"][0]["resourceClaimName"], "gpu-1")
        self.assertEqual(spec["tolerations"][0]["key"], "nvidia.com/gpu")
        self.assertNotIn("image", " ".join(self.report["warnings"]))

    def test_capped_mps(self):
        mix = tenant("A b", rate=100, p99="5ms", copies=6) + tenant("a-b-1")
        files = self.export(mix, "mps-capped")
        (claim,) = of_kind(files["workloads.yaml"], "ResourceClaim").values()
        caps = {"defaultActiveThreadPercentage": 14, "defaultPinnedDeviceMemoryLimit": "11702Mi"}
        self.assertEqual(
            claim["spec"]["devices"]["config"][0]["opaque"]["parameters"]["sharing"],
            {"strategy": "MPS", "mpsConfig": caps},
        )
        self.assertTrue(files["setup/dra-driver-values.yaml"][0]["featureGates"]["MPSSupport"])
        sharing = {"mps": {"resources": [{"name": "nvidia.com/gpu", "replicas": 7}]}}
        expected = {"version": "v1", "flags": {"migStrategy": "none"}, "sharing": sharing}
        self.assertEqual(files["device-plugin/node-0.yaml"], [expected])
        batch = pod_specs(files["device-plugin/workloads.yaml"])["a-b-1-2"]
        self.assertEqual(batch["containers"][0]["resources"], {"limits": {"nvidia.com/gpu": 1}})
        self.assertEqual(list(variables_of(batch).values()), ["14", "1", "0=11702M"])

    def test_sized_mps_gives_each_pod_its_part_and_only_the_plugin_needs_the_host(self):
        files = self.export(tenant("a", rate=100, p99="5ms") + tenant("b", "triad"), "mps-sized")
        for planned in self.planned["tenants"]:
            spec = pod_specs(files["workloads.yaml"])[planned["name"]]
            self.assertEqual(
                variables_of(spec)["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"],
                str(planned["mps_percentage"]),
            )
            self.assertNotIn("hostIPC", spec)
        spec = pod_specs(files["device-plugin/workloads.yaml"])["a"]
        self.assertTrue(spec["hostIPC"])
        self.assertEqual(
            spec["containers"][0]["volumeMounts"][0]["name"], spec["volumes"][0]["name"]
        )
        self.assertRegex(
            (self.folder / "out/README.txt").read_text(), "(?s)CANNOT PROMISE.*hostIPC.*privileged"
        )

    def test_mig_layouts_are_by_device_and_the_operator_gets_the_strategy(self):
        mix = tenant("big", rate=100, memory="30Gi") + tenant(
            "small", rate=100, memory="6Gi", copies=3
        )
        files = self.export(mix, "mig")
        configs = files["setup/mig-parted.yaml"][0]["mig-configs"]
        self.assertEqual(configs["all-disabled"], [{"devices": "all", "mig-enabled": False}])
        cut, whole = configs["node-0"]
        self.assertEqual((cut["devices"], sum(cut["mig-devices"].values())), ([0], 4))
        self.assertEqual(whole, {"devices": list(range(1, 8)), "mig-enabled": False})
        (config_map,) = files["setup/mig-config-map.yaml"]
        self.assertEqual(yaml.safe_load(config_map["data"]["config.yaml"])["mig-configs"], configs)
        for folder in ("setup", "device-plugin"):
            (values,) = files[f"{folder}/gpu-operator-values.yaml"]
            self.assertEqual(values["mig"], {"strategy": "mixed"})
            self.assertEqual(values["migManager"]["config"]["name"], config_map["metadata"]["name"])

    def test_the_single_strategy_cuts_every_card_of_a_node(self):
        files = self.export(
            tenant("a", rate=100, copies=14),
            "mig-time-slicing",
            "--mig-strategy=single",
            "--mig=" + ",".join(["1g.10gb"] * 7),
            "--node-gpus=2",
        )
        (layout,) = files["setup/mig-parted.yaml"][0]["mig-configs"]["node-0"]
        self.assertEqual((layout["devices"], layout["mig-devices"]), ([0, 1], {"1g.10gb": 7}))
        (plugin,) = files["device-plugin/node-0.yaml"]
        self.assertEqual(plugin["flags"], {"migStrategy": "single"})
        self.assertEqual(
            plugin["sharing"]["timeSlicing"]["resources"],
            [{"name": "nvidia.com/gpu", "replicas": 2}],
        )

    def test_what_fails_or_is_ruled_out_is_not_exported(self):
        for mix, arguments, phrase in (
            (tenant("a", rate=1000, p99="1us"), (), "miss its target"),
            (tenant("a", rate=100, memory="50Gi", copies=2), ("--gpus=1",), "needs 2 GPUs"),
            (tenant("a", rate=100), ("--mode=mps", "--isolation=fault"), "isolate"),
            (tenant("a", rate=100), ("--mode=infill", "--unmodified"), "change of code"),
        ):
            self.assert_refused(["plan", self.scenario(mix), "--export=out", *arguments], phrase)
            self.assertFalse((self.folder / "out").exists())

    def test_a_pod_of_infill_mounts_its_tenants_and_their_profiles(self):
        documents = self.export(PROTECT, "infill")["workloads.yaml"]
        maps, spec = of_kind(documents, "ConfigMap"), pod_specs(documents)["infill-gpu-0"]
        root, mounted = spec["containers"][0]["volumeMounts"][0]["mountPath"], {}
        for source in spec["volumes"][0]["projected"]["sources"]:
            data = maps[source["configMap"]["name"]]["data"]
            for item in source["configMap"].get(
                "items", [{"key": key, "path": key} for key in data]
            ):
                mounted[f"{root}/{item['path']}"] = data[item["key"]]
        tenants = tomllib.loads(mounted[variables_of(spec)["INFILL_TENANTS"]])["tenant"]
        self.assertEqual([one.get("p99") for one in tenants], ["450.000us", None])
        for one in tenants:
            saved = (self.folder / "out" / one["profile"]).read_text()
            self.assertEqual(json.loads(mounted[f"{root}/{one['profile']}"]), json.loads(saved))

    def test_odd_names_stay_text(self):
        mix = "".join(
            tenant(name, "mlp-tiny", rate=500, p99="5ms", memory="1Gi") for name in ODD_NAMES
        )
        for mode in ("mps", "infill"):
            files = self.export(mix, mode, duration="10ms")
            for name in pod_specs(files["workloads.yaml"]):
                self.assertRegex(name, "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")
        for path in (self.folder / "out").glob("tenants-*.toml"):
            names = [one["name"] for one in tomllib.loads(path.read_text())["tenant"]]
            self.assertEqual(len(set(names)), len(ODD_NAMES))
        shown = self.infill("plan", "mix.toml").stdout.replace("\n", "")
        self.assertFalse([c for c in shown if unicodedata.category(c) in ("Cc", "Cf")])

    @needs_cuda
    @unsanitized
    def test_the_runtime_loads_the_tenant_file_and_ray_the_layout(self):
        self.export(PROTECT + 'load = "train:add"\n', "infill")
        script = """import infill, infill._layout
with infill.Scheduler() as gpu:
    gpu.load_tenants("out/tenants-gpu-0.toml")
    print([(t["name"], t["target_us"] is not None) for t in gpu.snapshot()["tenants"]])
(card,) = infill._layout.read_layout("out/ray-layout.toml").cards
print({name: tenant.load for name, tenant in card.tenants.items()})"""
        env = TEST_DRIVER | {"PYTHONPATH": str(BUILD / "python")}
        self.assertEqual(
            self.run_program(sys.executable, "-B", "-c", script, env=env).stdout.splitlines(),
            [
                "[('Web API', True), ('batch', False)]",
                "{'web-api': 'tenants:add_web_api', 'batch': 'train:add'}",
            ],
        )
