"""Applies each mode's export to a real control plane, and checks where its scheduler puts the pods.

The nodes have 8 GPUs each, and advertise what NVIDIA's DRA driver or device plugin would under the
export's own configuration. Nothing runs the pods.
"""

import unittest
from collections import defaultdict

from control_plane import BIN, ControlPlane
from harness import unsanitized
from plans import PlanTest, needs_yaml, tenant

DRA = "resource.k8s.io/v1"
MODES = (
    "dedicated",
    "mig",
    "mps-capped",
    "mps-sized",
    "time-slicing",
    "mig-time-slicing",
    "run",
    "mps",
    "infill",
)
SERVICE = {"workload": "mlp-tiny", "rate": 100, "p99": "20ms", "image": "registry.example/a:1"}
TWO_GPUS = tenant("big", memory="60Gi", copies=2, **SERVICE) + tenant(
    "small", memory="6Gi", copies=5, **SERVICE
)
SEVERAL_NODES = (
    TWO_GPUS
    + tenant("spread", memory="30Gi", min_replicas=3, **SERVICE)
    + tenant("wide", gpus=6, copies=2, **SERVICE)
    + tenant("unknown", memory=None, **SERVICE)
)


def resource(version, kind, name, metadata=None, **members):
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": name, **(metadata or {})},
        **members,
    }


def device_class(kind):
    test = (
        f"device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == '{kind}'"
    )
    return resource(
        DRA,
        "DeviceClass",
        f"{kind}.nvidia.com",
        spec={"selectors": [{"cel": {"expression": test}}]},
    )


def devices_of(node, layout):
    """Returns the attributes of each device of a node, by its name, under a mig-parted layout."""
    cut = {card: entry.get("mig-devices") for entry in layout for card in entry["devices"]}
    devices = {}
    # In reverse, so that the scheduler does not meet the cards in the order that was planned.
    for card in reversed(range(8)):
        if not cut.get(card):
            devices[f"gpu-{card}"] = {"type": "gpu"}
        for profile, count in (cut.get(card) or {}).items():
            for _ in range(count):
                attributes = {"type": "mig", "profile": profile, "parentUUID": f"{node}-{card}"}
                devices[f"gpu-{card}-mig-{len(devices)}"] = attributes
    return devices


def plugin_offers(devices, config):
    """Returns the extended resources that the device plugin advertises."""
    offers = defaultdict(int)
    for device in devices.values():
        offers[
            f"nvidia.com/mig-{device['profile']}" if "profile" in device else "nvidia.com/gpu"
        ] += 1
    for method in config.get("sharing", {}).values():
        for shared in method["resources"]:
            offers[shared["name"]] *= shared["replicas"]
    return offers


@needs_yaml
@unsanitized
@unittest.skipUnless((BIN / "kubectl").exists(), "run scripts/install-deps kubernetes")
class Kubernetes(PlanTest):
    @classmethod
    def setUpClass(cls):
        cls.cluster = ControlPlane()
        cls.addClassCleanup(cls.cluster.close)
        cls.cluster.start()
        cls.cluster.create([device_class("gpu"), device_class("mig")])

    def add_nodes(self, case, files, with_plugin):
        """Makes the case's namespace and nodes, with the labels that the export's steps give."""
        selector = {"scheduler.alpha.kubernetes.io/node-selector": f"case={case}"}
        level = {"pod-security.kubernetes.io/enforce": "baseline"}
        mode = self.planned["name"]
        if mode == "run" or (with_plugin and mode in ("mps", "mps-sized")):
            level = {}
        objects = [resource("v1", "Namespace", case, {"annotations": selector, "labels": level})]
        layouts = files.get("setup/mig-parted.yaml", [{}])[0].get("mig-configs", {})
        self.devices = {}
        for number in range(self.planned["nodes"]):
            node, config = f"{case}-{number}", f"node-{number}"
            devices = self.devices[node] = devices_of(node, layouts.get(config, []))
            labels = {"case": case, "kubernetes.io/hostname": node}
            room = {"cpu": 64, "memory": "512Gi", "pods": 110}
            if layouts:
                labels["nvidia.com/mig.config"] = config
            if with_plugin:
                labels["nvidia.com/device-plugin.config"] = config
                room |= plugin_offers(devices, files[f"device-plugin/{config}.yaml"][0])
            else:
                listed = [
                    {
                        "name": name,
                        "attributes": {key: {"string": value} for key, value in device.items()},
                    }
                    for name, device in devices.items()
                ]
                pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
                spec = {
                    "driver": "gpu.nvidia.com",
                    "nodeName": node,
                    "pool": pool,
                    "devices": listed,
                }
                objects.append(resource(DRA, "ResourceSlice", node, spec=spec))
            taint = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
            status = {"capacity": room, "allocatable": room}
            objects.append(
                resource(
                    "v1", "Node", node, {"labels": labels}, spec={"taints": [taint]}, status=status
                )
            )
        self.cluster.create(objects)

    def apply(self, case, mix, mode, with_plugin=False):
        """Returns the pods, once all are bound to nodes."""
        files = self.export(mix, mode, folder=case, duration="100ms")
        self.add_nodes(case, files, with_plugin)
        path = self.folder / case / ("device-plugin/workloads.yaml" if with_plugin else "")
        applied = self.cluster.kubectl("apply", "-n", case, "--warnings-as-errors", "-f", path)

        def are_bound():
            pods = self.cluster.get("pods", case)
            return sum("nodeName" in pod["spec"] for pod in pods) == applied.stdout.count(
                "deployment"
            )

        self.cluster.wait_until(are_bound, f"a pod of {case}")
        return self.cluster.get("pods", case)

    def apply_with_dra(self, case, mix, mode):
        """Returns the namespace and the pods of a try in which no device went to two claims.

        No manifest can ask for that, but the scheduler of 1.34.3 does it now and then, by a race
        that kubernetes/kubernetes#136269 mends. conda-forge has no later build.
        """
        for attempt in range(3):
            name = f"{case}-try{attempt}"
            pods = self.apply(name, mix, mode)
            owners = defaultdict(set)
            for claim in self.cluster.get("resourceclaims", name):
                for given in claim["status"]["allocation"]["devices"]["results"]:
                    owners[given["pool"], given["device"]].add(claim["metadata"]["name"])
            if all(len(claims) == 1 for claims in owners.values()):
                return name, pods
        self.fail(f"a device of {case} went to two claims three times")

    def tenants_of(self, pod):
        """Returns the planned replicas that the pod runs."""
        if name := pod["metadata"].get("annotations", {}).get("infill/tenant"):
            return [one for one in self.planned["tenants"] if one["name"] == name]
        gpu = int(pod["metadata"]["labels"]["infill/gpu"].removeprefix("gpu-"))
        return [one for one in self.planned["tenants"] if one["gpu"] == gpu]

    def assert_planned_groups(self, case, pods):
        claims = {
            claim["metadata"]["name"]: claim for claim in self.cluster.get("resourceclaims", case)
        }
        on_card, on_instance, planned_instances = (
            defaultdict(set),
            defaultdict(set),
            defaultdict(set),
        )
        for pod in pods:
            claim = claims[pod["spec"]["resourceClaims"][0]["resourceClaimName"]]
            request = pod["spec"]["containers"][0]["resources"]["claims"][0].get("request")
            for given in claim["status"]["allocation"]["devices"]["results"]:
                if request not in (None, given["request"]):
                    continue
                node, device = given["pool"], given["device"]
                self.assertEqual(node, pod["spec"]["nodeName"])
                for one in self.tenants_of(pod):
                    self.assertEqual(self.devices[node][device].get("profile"), one["profile"])
                    on_card[node, device.partition("-mig")[0]].add(one["name"])
                    if one["profile"]:
                        on_instance[node, device].add(one["name"])
                        planned_instances[one["gpu"], one["instance"]].add(one["name"])
        self.assertCountEqual(on_card.values(), map(set, self.planned["placement"]))
        self.assertCountEqual(on_instance.values(), planned_instances.values())

    def assert_spread(self, pods):
        nodes = {
            pod["spec"]["nodeName"]
            for pod in pods
            for one in self.tenants_of(pod)
            if one["tenant"] == "spread"
        }
        self.assertEqual(len(nodes), 3)

    def test_two_gpus_land_on_one_node_without_labels(self):
        case, pods = self.apply_with_dra("two-gpus", TWO_GPUS, "time-slicing")
        self.assertEqual((len(pods), self.planned["gpus"]), (7, 2))
        self.assert_planned_groups(case, pods)

    def test_every_pod_lands_in_its_planned_group(self):
        for mode in MODES:
            with self.subTest(mode):
                case, pods = self.apply_with_dra(f"dra-{mode}", SEVERAL_NODES, mode)
                self.assert_planned_groups(case, pods)
                self.assert_spread(pods)

    def test_with_the_device_plugin_every_pod_lands_on_its_planned_node(self):
        for mode in MODES:
            with self.subTest(mode):
                for pod in self.apply(f"plugin-{mode}", SEVERAL_NODES, mode, with_plugin=True):
                    self.assertEqual(
                        pod["spec"]["nodeName"], f"plugin-{mode}-{self.tenants_of(pod)[0]['node']}"
                    )
