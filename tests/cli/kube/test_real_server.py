"""`dump` and `--live`, with a real kubectl."""

import json
import os
import subprocess
import sys
import tomllib

import pytest
import yaml

from accelsched._yaml import dump_yaml, load_yaml
from tests.cli.objects import EXAMPLES
from tests.manifests import objects as o

SECRET = "hunter2"
KUEUE = "kueue.x-k8s.io/v1beta2"
RBAC = "rbac.authorization.k8s.io/v1"
JOBS = "-f examples/jobs"


def core(kind, name, namespace=None, version="v1", **fields):
    metadata = {"name": name, "annotations": {"example.com/token": SECRET}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata | {"namespace": namespace}, **fields}


def allow(role, namespace, verb, groups, resources):
    rules = [{"apiGroups": groups, "resources": resources, "verbs": [verb]}]
    reference = {"apiGroup": RBAC.partition("/")[0], "kind": role, "name": "tenant"}
    subjects = [{"kind": "User", "name": "tenant"}]
    yield core(role, "tenant", namespace, RBAC, rules=rules)
    yield core(f"{role}Binding", "tenant", namespace, RBAC, roleRef=reference, subjects=subjects)


@pytest.fixture(scope="session")
def server(api_server):
    """The example cluster, with Kueue's settings in an unusual place, a node, and a user of one namespace."""
    kinds = ("ResourceFlavor", "ClusterQueue", "Cohort", "WorkloadPriorityClass", "Topology")
    api_server.define(
        KUEUE, dict.fromkeys(kinds, "Cluster") | dict.fromkeys(("LocalQueue", "Workload"), "Namespaced")
    )
    objects = [
        each
        for path in sorted(EXAMPLES.glob("cluster/*.yaml"))
        for each in yaml.safe_load_all(path.read_text())
    ]
    objects = [item for each in objects for item in each.get("items", [each])]
    objects = json.loads(json.dumps(objects, default=lambda time: time.isoformat()))
    for each in objects:
        for pods in each.get("spec", {}).get("podSets", ()):
            pods["template"]["spec"]["containers"][0] |= {
                "env": [{"name": "A", "value": SECRET}],
                "args": [SECRET],
            }
        if each["kind"] == "ClusterQueue":
            used = {"llm": 8, "vision": 32}[each["metadata"]["name"]]
            reserved = [{"name": "h100", "resources": [{"name": "nvidia.com/gpu", "total": used}]}]
            reserved[0]["resources"] += [
                {"name": "cpu", "total": used * 8},
                {"name": "memory", "total": f"{used * 64}Gi"},
            ]
            each["status"] = {"flavorsReservation": reserved}
    settings = o.configuration() | {"waitForPodsReady": {"timeout": "7m"}, "metrics": {"bindAddress": SECRET}}
    pod = {"nodeName": "n1", "containers": [{"name": "c", "image": "i", "command": [SECRET]}]}
    api_server.create(
        *(core("Namespace", name) for name in ("llm", "vision", "batch")),
        *objects,
        core("ConfigMap", "settings-5d8f", "batch", data={"config.yaml": yaml.safe_dump(settings)}),
        core("ConfigMap", "other", "batch", data={"password": SECRET}),
        core("Node", "n1"),
        core("Pod", "web", "batch", spec=pod),
        *allow("Role", "vision", "list", ["", "batch", "kueue.x-k8s.io"], ["*"]),
        *allow("ClusterRole", None, "get", ["kueue.x-k8s.io"], ["clusterqueues", "resourceflavors"]),
    )
    return api_server


@pytest.fixture
def kube(run, server):
    return lambda line, **more: run(line, "--kubeconfig", server.kubeconfig, **more)


def names(items, kind):
    return {each["metadata"]["name"] for each in items if each["kind"] == kind}


def test_a_dump_gives_the_answers_of_the_files_and_holds_no_secret(kube, run):
    dump = kube("dump")
    assert dump.code == 0
    assert SECRET not in dump.out
    record, *items = dump.json["items"]
    assert {"Workload", "Job", "RayJob", "ConfigMap"} <= set(record["complete"])
    assert not {"Node", "Pod"} & {*record["complete"], *(each["kind"] for each in items)}
    assert names(items, "ConfigMap") == {"settings-5d8f"}
    expected = run(f"explain -o json -f examples/cluster {JOBS}").outcomes
    assert run(f"explain -o json -f - {JOBS}", given=dump.out).outcomes == expected
    live = kube(f"explain -o json --live {JOBS}")
    assert live.outcomes == expected
    assert "batch/settings-5d8f" in live.json["configuration"]


def test_nodes_come_with_their_pods(kube):
    dump = kube("dump --nodes")
    assert (names(dump.json["items"], "Node"), names(dump.json["items"], "Pod")) == ({"n1"}, {"web"})
    assert SECRET not in dump.out


def test_a_user_of_one_namespace_gets_what_can_be_known(kube, run):
    dump = kube("dump --context tenant")
    record, *items = dump.json["items"]
    assert {"ClusterQueue", "Workload", "ConfigMap"} <= set(record["forbidden"]) - set(record["complete"])
    assert "Workload" in record["completeIn"]["vision"]
    assert dump.err.startswith("Forbidden: ")
    assert "Workload" in dump.err
    assert names(items, "ClusterQueue") == {"vision"}
    assert {each["metadata"]["namespace"] for each in items if each["kind"] == "Workload"} == {"vision"}
    answer = run("explain -o json -f - -f examples/jobs/evaluate.yaml evaluate", given=dump.out)
    assert answer.outcomes == {"vision/evaluate": "admit"}
    assert "not allowed to list" in " ".join(answer.json["assumptions"])


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ("expired", "log in again"),
        ("down", "cannot be reached"),
        ("stranger", "you may list nothing"),
        ("absent", "context"),
    ],
)
def test_a_failure_is_one_line(kube, context, cause):
    result = kube(f"status --live --context {context}")
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err


def kubectl(server, *words, **options):
    command = ["kubectl", *words, f"--kubeconfig={server.kubeconfig}"]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_it_is_a_kubectl_plug_in(server, tmp_path):
    scripts = tomllib.loads((EXAMPLES.parent / "pyproject.toml").read_text())["project"]["scripts"]
    module, function = scripts["kubectl-accelsched"].split(":")
    plug_in = tmp_path / "kubectl-accelsched"
    plug_in.write_text(f"#!{sys.executable}\nimport {module} as m\nraise SystemExit(m.{function}())\n")
    plug_in.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    assert "queue vision" in kubectl(server, "accelsched", "status", "--live", env=environment)


def test_yaml_means_the_same_to_kubectl(server):
    texts = ["08", "y", "1e3", "0o17", "1_0", "-0b1", ".inf", "~", "<<", "2026-03-02", "12:30", "é"]
    written = dump_yaml(core("Cohort", "c", version=KUEUE, texts=texts))
    text = f"{written}a: {{b: 1}}\na: {{c: 2}}\nd: {{e: 1, <<: {{e: 2, f: 2}}, <<: {{f: 3}}}}\n"
    theirs = json.loads(kubectl(server, "apply", "--dry-run=server", "-o", "json", "-f", "-", input=text))
    [(_, ours)] = load_yaml(text, "f", [])
    assert theirs["texts"] == texts
    assert (theirs["a"], theirs["d"]) == (ours["a"], ours["d"])
