"""A real kube-apiserver and etcd, on loopback. kubectl gets only the kubeconfig that is written here."""

import contextlib
import http.client
import json
import shutil
import socket
import ssl
import subprocess
import time

import pytest

PROGRAMS = ("kube-apiserver", "etcd", "kubectl", "openssl")
USERS = ("admin", "tenant", "stranger")
"""Each name is also a context and a token. So is `expired`, which the server does not know."""


class ApiServer:
    def __init__(self, folder, port):
        self.port, self.kubeconfig, self._certificate = port, folder / "kubeconfig", folder / "apiserver.crt"

    def request(self, method, path, body=None):
        trust = ssl.create_default_context(cafile=self._certificate)
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=trust)) as link:
            headers = {"Authorization": "Bearer admin", "Content-Type": "application/json"}
            link.request(method, path, body and json.dumps(body), headers)
            response = link.getresponse()
            return response.status, response.read()

    def wait_for(self, path):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                if self.request("GET", path)[0] == 200:
                    return
            time.sleep(0.2)
        pytest.fail(f"the API server never served {path}; its log is in {self.kubeconfig.parent}")

    def create(self, *objects):
        for each in objects:
            version, namespace = each["apiVersion"], each["metadata"].get("namespace")
            scope = f"namespaces/{namespace}/" if namespace else ""
            path = f"/{'apis' if '/' in version else 'api'}/{version}/{scope}{plural(each['kind'])}"
            status, answer = self.request("POST", path, each)
            assert status == 201, answer

    def define(self, version, kinds):
        """Add CRDs that take any fields. `kinds` has the scope of each."""
        group, _, release = version.partition("/")
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        for kind, scope in kinds.items():
            spec = {
                "group": group,
                "scope": scope,
                "names": {"kind": kind, "plural": plural(kind)},
                "versions": [{"name": release, "served": True, "storage": True, "schema": schema}],
            }
            metadata = {"name": f"{plural(kind)}.{group}"}
            api = "apiextensions.k8s.io/v1"
            self.create(
                {"apiVersion": api, "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec}
            )
        for kind in kinds:
            self.wait_for(f"/apis/{version}/{plural(kind)}")

    def write_kubeconfig(self, closed_port):
        def cluster(name, port):
            access = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(self._certificate)}
            return {"name": name, "cluster": access}

        def context(name, **more):
            return {"name": name, "context": {"cluster": "up", "user": name, **more}}

        contexts = [context(name) for name in ("admin", "stranger", "expired")]
        contexts += [context("tenant", namespace="vision"), context("down", cluster="down", user="admin")]
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [cluster("up", self.port), cluster("down", closed_port)],
            "users": [{"name": name, "user": {"token": name}} for name in (*USERS, "expired")],
            "contexts": contexts,
            "current-context": "admin",
        }
        self.kubeconfig.write_text(json.dumps(config))


def plural(kind):
    name = kind.lower()
    return f"{name[:-1]}ies" if name.endswith("y") else f"{name}es" if name.endswith("s") else f"{name}s"


def _bound(stack):
    """A port of ours on which nothing listens, until the stack is closed."""
    held = stack.enter_context(socket.socket())
    held.bind(("127.0.0.1", 0))
    return held.getsockname()[1]


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    if absent := [name for name in PROGRAMS if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(absent)} on the PATH")
    folder = tmp_path_factory.mktemp("kube")
    key, tokens = folder / "key.pem", folder / "tokens.csv"
    subprocess.run(
        ["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key], check=True
    )
    tokens.write_text(
        "".join(f"{u},{u},{u},{'system:masters' if u == 'admin' else 'users'}\n" for u in USERS)
    )
    with contextlib.ExitStack() as stack:
        client, peer, port = (_bound(stack) for _ in range(3))
    store, peers = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
    commands = {
        "etcd": {
            "data-dir": folder / "data",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
            "unsafe-no-fsync": "true",
        },
        "kube-apiserver": {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": tokens,
            "authorization-mode": "RBAC",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "https://127.0.0.1",
            "service-cluster-ip-range": "10.0.0.0/24",
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
        },
    }
    with contextlib.ExitStack() as stack:
        for name, flags in commands.items():
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            words = [name, *(f"--{flag}={value}" for flag, value in flags.items())]
            stack.callback(stack.enter_context(subprocess.Popen(words, stdout=log, stderr=log)).kill)
        server = ApiServer(folder, port)
        server.wait_for("/readyz")
        server.write_kubeconfig(_bound(stack))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("KUBECONFIG", str(server.kubeconfig))
            patch.setenv("KUBECACHEDIR", str(folder / "cache"))
            yield server
