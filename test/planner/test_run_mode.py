"""Checks the mode `run`, and that the commands which it exports are ones that infill takes."""

import subprocess

from harness import INFILL, TEST_DRIVER, needs_cuda, unsanitized
from plans import PlanTest, needs_yaml, of_kind, pod_specs, tenant

PROGRAM = {"image": "registry.example/a:1", "command": ["sh", "-c", "echo $INFILL_TENANT_NAME"]}
MIX = tenant("Chat API", rate=200, p99="1ms", **PROGRAM) + tenant(
    "tune", "triad", weight=2, **PROGRAM
)


@needs_yaml
class RunMode(PlanTest):
    def test_it_shares_a_card_that_time_slices_cannot(self):
        modes = self.plan(MIX, "--unmodified", "--isolation", "memory", duration=None)
        self.assertEqual([modes[name]["gpus"] for name in ("time-slicing", "run")], [2, 1])
        self.assertTrue(modes["run"]["allowed"])

    def test_pods_that_share_a_gpu_start_under_run_and_reach_the_daemon(self):
        files = self.export(MIX + tenant("alone", memory=None, **PROGRAM), "run", duration="1s")
        for name in ("workloads.yaml", "device-plugin/workloads.yaml"):
            (daemon_set,) = of_kind(files[name], "DaemonSet").values()
            daemon, pods = daemon_set["spec"]["template"]["spec"], pod_specs(files[name])
            options = {
                pod: " ".join(spec["containers"][0]["command"][1:-3]) for pod, spec in pods.items()
            }
            self.assertEqual(
                options,
                {
                    "chat-api": "run --name chat-api --p99 900us --memory 2048Mi --",
                    "tune": "run --name tune --weight 2 --memory 2048Mi --",
                    "alone": "",
                },
            )
            self.assertIn(daemon["volumes"][0], pods["tune"]["volumes"])
            (group,) = pods["tune"]["securityContext"]["supplementalGroups"]
            self.assertIn(str(group), daemon["containers"][0]["command"])
        self.assertIn("YOUR-INFILL-IMAGE", " ".join(self.report["warnings"]))

    def test_a_nearly_full_card_gets_limits_and_a_missing_command_is_named(self):
        files = self.export(tenant("a", memory="40Gi", copies=2, rate=10), "run", duration="1s")
        for spec in pod_specs(files["workloads.yaml"]).values():
            self.assertEqual(
                spec["containers"][0]["command"][-4:],
                ["--memory-limit", "40960Mi", "--", "YOUR-COMMAND"],
            )
        self.assertIn("YOUR-COMMAND", " ".join(self.report["warnings"]))

    @needs_cuda
    @unsanitized
    def test_the_exported_commands_run(self):
        documents = self.export(MIX, "run", duration="1s")["workloads.yaml"]
        env = TEST_DRIVER | {"INFILL_SOCKET": str(self.folder / "socket")}
        daemon_set = of_kind(documents, "DaemonSet")["infill-daemon"]
        command = daemon_set["spec"]["template"]["spec"]["containers"][0]["command"][1:]
        # Tests stay on loopback, and only root may give a socket to any group.
        changed = {"0.0.0.0:9465": "127.0.0.1:0", "19465": str(self.folder.stat().st_gid)}
        words = [INFILL, *(changed.get(word, word) for word in command)]
        with subprocess.Popen(words, env=env, stderr=subprocess.PIPE, text=True) as daemon:
            try:
                self.assertIn("serves /metrics", daemon.stderr.readline())
                for name, spec in pod_specs(documents).items():
                    result = self.infill(*spec["containers"][0]["command"][1:], env=env)
                    self.assertEqual((result.stdout, result.stderr), (name + "\n", ""))
            finally:
                daemon.terminate()
