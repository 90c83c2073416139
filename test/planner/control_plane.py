"""Runs a real etcd, API server, scheduler and controller manager on loopback, with no kubelet."""

import json
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from harness import ROOT

BIN = ROOT / ".tools" / "kubernetes" / "bin"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [one.getsockname()[1] for one in sockets]


class ControlPlane(ExitStack):
    def start(self):
        self.folder = folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.env = {
            "HOME": str(folder),
            "KUBECONFIG": str(folder / "config"),
            "PATH": os.environ["PATH"],
        }
        store, peer, api = free_ports(3)
        subprocess.run(
            ["openssl", "genrsa", "-out", folder / "key", "2048"], capture_output=True, check=True
        )
        (folder / "tokens").write_text("test,admin,1,system:masters\n")
        cluster = {
            "server": f"https://127.0.0.1:{api}",
            "certificate-authority": str(folder / "certs/apiserver.crt"),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "users": [{"name": "test", "user": {"token": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        (folder / "config").write_text(json.dumps(config))

        url = f"http://127.0.0.1:{store}"
        self.spawn(
            "etcd",
            f"--data-dir={folder}/data --listen-client-urls={url} --advertise-client-urls={url} "
            f"--listen-peer-urls=http://127.0.0.1:{peer}",
        )
        # PodNodeSelector keeps each test's namespace to that test's nodes.
        self.spawn(
            "kube-apiserver",
            f"--etcd-servers={url} --cert-dir={folder}/certs --bind-address=127.0.0.1 "
            f"--advertise-address=127.0.0.1 --secure-port={api} --endpoint-reconciler-type=none "
            f"--service-account-key-file={folder}/key "
            f"--service-account-signing-key-file={folder}/key "
            f"--service-account-issuer=https://localhost --token-auth-file={folder}/tokens "
            "--service-cluster-ip-range=10.0.0.0/24 --enable-admission-plugins=PodNodeSelector "
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        )
        self.wait_until(lambda: self.run("get", "--raw=/readyz").returncode == 0, "the API server")
        client = f"--kubeconfig={folder}/config --secure-port=0 --leader-elect=false"
        self.spawn("kube-scheduler", client)
        self.spawn(
            "kube-controller-manager",
            f"{client} --controllers=deployment,replicaset --kube-api-qps=200",
        )

    def spawn(self, program, flags):
        log = self.enter_context((self.folder / f"{program}.log").open("w"))
        command = [BIN / program, *flags.split()]
        process = self.enter_context(
            subprocess.Popen(command, stdout=log, stderr=log, env=self.env)
        )
        self.callback(process.kill)

    def wait_until(self, is_ready, what):
        deadline = time.monotonic() + 120
        while not is_ready():
            if time.monotonic() > deadline:
                logs = "".join(path.read_text()[-1500:] for path in self.folder.glob("*.log"))
                raise AssertionError(f"{what} is not ready:\n{logs}")
            time.sleep(0.3)

    def run(self, *arguments, text=None):
        command = [BIN / "kubectl", *arguments]
        return subprocess.run(
            command, input=text, capture_output=True, text=True, env=self.env, check=False
        )

    def kubectl(self, *arguments, text=None):
        result = self.run(*arguments, text=text)
        assert result.returncode == 0, result.stderr
        return result

    def create(self, objects):
        self.kubectl(
            "create",
            "-f",
            "-",
            text=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}),
        )

    def get(self, kind, namespace):
        return json.loads(self.kubectl("get", kind, "-n", namespace, "-o", "json").stdout)["items"]
