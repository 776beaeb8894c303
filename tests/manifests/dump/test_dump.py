import ast
import json
from pathlib import Path

import pytest
import yaml

import accelsched
from accelsched import advice, manifests
from accelsched.cli.input.files import load, read_text
from accelsched.manifests._dump.trim import OF_KUEUE, SETTINGS, trimmed
from accelsched.manifests._kueue import configuration
from accelsched.manifests._reading import kept
from accelsched.manifests._reading.schema import keys
from tests import live
from tests.manifests import objects as o
from tests.manifests.dump.in_memory import dumped
from tests.manifests.dump.same_answers import FILES, SECRET, difference, with_secrets

SOURCE = Path(accelsched.__file__).parent
METHODS = keys(
    "text integer boolean choice quantity timestamp mapping resource_map string_map items texts child "
    "children has require"
)
FUNCTIONS = keys("read_count required_child sized reference check_size descend")
NOT_DUMPED = keys("_queues _flyte.py csv_trace.py yunikorn_json.py")
"""The readers of what is not in a dump: other schedulers' settings, traces, and one annotation's text."""
KEPT_OTHERWISE = keys(
    # Inside a field that is kept whole.
    "topology weightedShare "
    "adminAccess admissionFairSharingStatus allocationMode clusterQueue consumedResources "
    "delayedTopologyRequest deviceClassName domainCount domains effect enabled exactly firstAvailable "
    "flavors individual key levels matchExpressions matchLabels nodeAffinity nodeLabel nodeSelectorTerms "
    "operator podCounts podFixed podIndexLabel podSetAssignments podSetGroupName "
    "podSetSliceRequiredTopology podSetSliceSize preference preferred prefix required resourceClaimName "
    "resourceClaimTemplateName resourceUsage roots scopeName selectors slices subGroupCount "
    "subGroupIndexLabel suffix tolerationSeconds topologyAssignment total unconstrained universal values "
    "valuesPerLevel weight "
    # Inside a section of the Configuration.
    "backoffBaseSeconds backoffLimitCount backoffMaxSeconds recoveryTimeout requeuingStrategy timestamp "
    "deviceClassMappings deviceClassNames sources "
    # By a rule for one kind, or part of the dump itself.
    "data value items complete completeIn forbidden"
)
"""Names that the readers ask for, and that a dump keeps without listing them."""


def names_read(path):
    """Each field name that a file passes to a reader, with the expression that it is read from."""
    for call in ast.walk(ast.parse(path.read_text())):
        match call:
            case ast.Call(ast.Attribute(owner, method), [name, *_]) if method in METHODS:
                pass
            case ast.Call(ast.Attribute(ast.Attribute(owner, "data"), "get"), [name, *_]):
                pass
            case ast.Call(ast.Name(function), [owner, name, *_]) if function in FUNCTIONS:
                pass
            case _:
                continue
        for each in ast.walk(name):
            if isinstance(each, ast.Constant) and isinstance(each.value, str) and each.value[:1].islower():
                yield each.value, ast.unparse(owner)


def test_every_field_that_is_read_is_kept_or_withheld_on_purpose():
    known = {*kept.KEPT, *kept.WHOLE, *kept.IN_PART, *kept.WITHHELD, *OF_KUEUE, *KEPT_OTHERWISE}
    files = [path for package in ("manifests", "advice") for path in (SOURCE / package).rglob("*.py")]
    read = {path: [*names_read(path)] for path in files if NOT_DUMPED.isdisjoint(path.parts[-2:])}
    unlisted = set()
    for path, names in read.items():
        for name, owner in names:
            if path.parent.name == "_kueue" and path.stem in ("configuration", "gates"):
                is_fine = name in SETTINGS or name not in configuration._KEYS
            elif path.parent.name == "_kueue" and path.stem == "queues":  # Their `spec` is kept whole.
                is_fine = name in known or "status" not in owner
            else:
                is_fine = name in known
            unlisted |= set() if is_fine else {f"{name} ({path.name})"}
    assert sum(map(len, read.values())) > 400
    assert not unlisted, f"add to KEPT, WHOLE or WITHHELD in manifests/_reading/kept.py: {sorted(unlisted)}"


@pytest.mark.parametrize("name", FILES)
def test_recorded_cases_get_the_same_answer_from_a_dump(name):
    assert [case["id"] for case in live.cases(name)[::30] if difference(case)] == []


def test_a_busy_cluster_gets_the_same_answers_from_a_third_of_the_bytes():
    path = str(live.CASES / "dumps" / "classical.json.gz")
    objects = [item for each in load([path]) for item in each.data.get("items", [each.data])]
    items = dumped(objects)
    assert 3 * len(json.dumps(items, separators=(",", ":"))) < len(read_text(path))

    def answers(given, **options):
        inventory = manifests.read(given, **options)
        states = {(job.kind, job.key): job.state for job in inventory.jobs if job.workload}
        return states, {
            (each.kind, each.workload): each.decision for each in advice.explain(inventory) if each.judged
        }

    assert answers(items) == answers(objects, complete=True)


def stored(given, namespace="default"):
    return given | {
        "metadata": {"namespace": namespace, "uid": given["metadata"]["name"], **given["metadata"]}
    }


def test_secrets_in_odd_places_are_left_out():
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}, "data": {"a": SECRET}}
    custom = o.manifest("Thing", "t", {"name": SECRET}, version="example.com/v1")
    runner = o.manifest(
        "Runner", "r", {"token": SECRET, "pools": [{"pod": o.template()}]}, version="example.com/v1"
    )
    components = {"components": [{"template": each} for each in (secret, custom, runner)]}
    wrapper = trimmed(o.manifest("AppWrapper", "a", components, version="workload.codeflare.dev/v1beta2"))
    assert wrapper["spec"]["components"][2]["template"]["spec"] == {"pools": [{"pod": o.template()}]}
    spark = {
        "mainApplicationFile": f"s3://{SECRET}/a.py",
        "arguments": [SECRET],
        "driver": {"envVars": {"A": SECRET}},
    }
    spark["sparkConf"] = {"spark.executor.memory": "4g", "spark.executorEnv.A": SECRET}
    spark["sparkConf"]["spark.kubernetes.driver.annotation.example.com/a"] = SECRET
    application = trimmed(o.manifest("SparkApplication", "s", spark, version="sparkoperator.k8s.io/v1beta2"))
    assert application["spec"]["sparkConf"] == {"spark.executor.memory": "4g"}
    job = o.job("j")
    job["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "TPU_WORKER_ID", "value": SECRET}]
    checks = {"admissionChecks": [{"name": "c", "state": "Retry", "message": SECRET}]}
    settings = o.config_map(f"# {SECRET}\n" + yaml.safe_dump(o.configuration(multiKueue={"a": SECRET})))
    others = map(trimmed, (job, o.workload("w", status=checks), settings))
    assert SECRET not in json.dumps([wrapper, application, *others])


def test_pods_and_nodes_are_taken_only_as_needed():
    bound = stored(o.pod("bound"))
    bound["spec"]["nodeName"] = "n"
    objects = [
        o.manifest("Node", "n", version="v1"),
        bound,
        stored(o.pod("idle")),
        stored(o.pod("queued", labels=o.QUEUE)),
    ]

    def taken(*more):
        record, *items = dumped([*objects, *more])
        return {each["metadata"]["name"] for each in items}, "Pod" in record["complete"]

    assert taken() == ({"queued"}, False)
    assert taken(o.manifest("ResourceFlavor", "f", {"topologyName": "t"})) == (
        {"f", "n", "bound", "queued"},
        True,
    )


def test_the_configuration_is_the_one_that_kueue_mounts():
    def settings(name, namespace):
        return o.config_map(yaml.safe_dump(o.configuration())) | {
            "metadata": {"name": name, "namespace": namespace}
        }

    def found(*objects, **access):
        record, *items = dumped(objects, **access)
        return [each["metadata"]["name"] for each in items if each["kind"] == "ConfigMap"], record[
            "forbidden"
        ]

    pod = o.template(volumes=[{"name": "v", "configMap": {"name": "new"}}])
    manager = stored(
        o.manifest("Deployment", "kueue-controller-manager", {"template": pod}, version="apps/v1"), "ops"
    )
    usual = settings("kueue-manager-config", "kueue-system")
    assert found(settings("old", "ops"), settings("new", "ops"), manager) == (["new"], [])
    assert (
        found(settings("copy", "ml"), usual)
        == found(usual, forbidden=["ConfigMap"])
        == (["kueue-manager-config"], [])
    )
    assert found(usual, hidden=["ConfigMap"]) == ([], ["ConfigMap"])


def test_a_kind_at_a_version_that_is_not_read_is_not_called_complete():
    [record, _] = dumped([stored(o.manifest("MPIJob", "m", version="kubeflow.org/v1"))])
    assert "MPIJob" not in record["complete"]
    assert "RayJob" in record["complete"]


def test_an_unchanged_manifest_is_no_change_to_its_trimmed_copy():
    [job] = with_secrets([o.job("j", annotations={f"{o.KUEUE}elastic-job": "true"})])
    del job["metadata"]["managedFields"]
    running = stored(job) | {"status": {"active": 1}, "spec": job["spec"] | {"suspend": False}}
    workload = stored(o.workload("w", status=o.holding(), **o.owned_by("Job", "j")))
    objects = [*o.queues()[:2], stored(o.queues()[2]), running, workload]
    [explanation] = advice.explain(manifests.read([*dumped(objects), job]), ["j"])
    assert explanation.outcome == "running"


def test_a_users_queue_that_others_have_filled_makes_a_job_wait():
    flavor, queue, local = o.queues()
    queue["status"] = {"flavorsReservation": [{"name": "f", "resources": [{"name": "cpu", "total": 4}]}]}
    objects = [flavor, queue, stored(local), stored(o.workload("w", 4, status=o.holding(4)), "other")]

    def outcome(**access):
        return advice.explain(manifests.read([*dumped(objects, **access), o.job("j")]), ["j"])[0].outcome

    assert outcome(forbidden=["Workload", "LocalQueue", "ClusterQueue", "ResourceFlavor"]) == "wait"
    assert (
        outcome(forbidden=["Workload", "LocalQueue"], hidden=["ClusterQueue", "ResourceFlavor"]) == "unknown"
    )


def test_lint_knows_which_kinds_a_dump_has_in_full():
    def severities(**access):
        found = advice.lint(dumped([stored(o.queues()[2]), o.cluster_queue(name="other")], **access)).findings
        return [each.severity for each in found if each.code == "missing-cluster-queue"]

    assert (severities(), severities(forbidden=["ClusterQueue"])) == (["error"], ["warning"])
