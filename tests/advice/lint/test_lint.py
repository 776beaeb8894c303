import copy
import gzip
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import attrs
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched import advice, manifests, quota, strategies
from accelsched.errors import InvalidInputError
from accelsched.findings import CODES
from accelsched.gang import Node
from accelsched.resources import Quantity
from tests.advice.lint.cases import CASES, CQ, FLAVOR, LOCAL, alone, pair, queue
from tests.manifests import tpu_objects
from tests.manifests.gangs import GROUP_NAME, TASK_GROUPS, spark
from tests.manifests.gangs.test_starting import report
from tests.manifests.gangs.test_task_groups import GROUP, POLICY, annotated
from tests.manifests.objects import condition, job, lws, manifest, owned_by, workload
from tests.manifests.tpu.test_check import FINDINGS, PARTS

ROOT = Path(__file__).parents[3]


def codes(documents, **options):
    return [each.code for each in advice.lint(documents, **options).findings]


def refusal(documents, **options):
    with pytest.raises(InvalidInputError) as caught:
        advice.lint(documents, **options)
    return caught.value


@pytest.mark.parametrize(
    ("code", "severity", "name", "path", "wrong", "right"), CASES, ids=[c[0] for c in CASES]
)
def test_each_code_and_a_near_miss(code, severity, name, path, wrong, right):
    report = advice.lint(manifests.Document(wrong, "a.yaml"))
    assert [(f.code, f.severity, f.file, f.object, f.path) for f in report.findings] == [
        (code, severity, "a.yaml", name, path)
    ]
    assert report.findings[0].fix
    assert {pickle.loads(pickle.dumps(report))} == {report}
    assert codes(wrong, silence=f"{code}:{name}") == []
    assert codes(right, silence="no-flavor" if code == "never-admitted" else ()) == []


def rewritten(name, **options):
    return manifests.for_yunikorn(report(name), **options).apply(report(name))


def listing(groups=(GROUP | {"name": "d", "minMember": 1},), **more):
    marks = {TASK_GROUPS: json.dumps(groups)}
    return spark(sparkConf={f"spark.kubernetes.driver.annotation.{k}": v for k, v in marks.items()}, **more)


def two_roles(marks):
    first = annotated([GROUP | {"minMember": 8}])["spec"]
    second = copy.deepcopy(first)
    second["template"]["metadata"]["annotations"].update(marks)
    jobs = [{"name": name, "template": {"spec": spec}} for name, spec in (("a", first), ("b", second))]
    return manifest("JobSet", "a", {"replicatedJobs": jobs}, version="jobset.x-k8s.io/v1alpha2")


tpu_lws = tpu_objects.lws
OTHER_CASES = [
    *FINDINGS,
    ("bad-name", tpu_lws(name="1a"), tpu_lws(name="a1")),
    ("bad-replicas", tpu_lws(replicas=-1), tpu_lws(replicas=0)),
    ("bad-size", tpu_lws(size=0), tpu_lws()),
    ("leader-excluded-size", tpu_lws(size=4, part=4, policy="LeaderExcluded"), tpu_lws(part=4)),
    ("subgroup-topology-without-policy", tpu_lws(annotations=PARTS), tpu_lws(part=4, annotations=PARTS)),
    ("placeholder-too-small", annotated([GROUP | {"minResource": {"cpu": 1}}]), annotated()),
    ("task-groups-invalid", annotated([GROUP | {"minMember": "4"}]), annotated()),
    ("task-group-count", annotated([GROUP | {"minMember": 3}]), annotated()),
    ("task-group-not-joined", annotated(marks={GROUP_NAME: "mian"}), annotated()),
    ("placeholder-name", annotated(labels={"applicationId": "My_App"}), annotated()),
    ("no-application-id", annotated(labels={}), annotated()),
    ("placeholder-placement", annotated(nodeSelector={"pool": "a"}), annotated()),
    (
        "gang-parameter-ignored",
        annotated(marks={POLICY: "x=1"}),
        annotated(marks={POLICY: "gangSchedulingStyle=Hard"}),
    ),
    ("task-groups-overwritten", listing(batchScheduler="yunikorn"), spark(batchScheduler="yunikorn")),
    ("task-groups-not-first", two_roles({TASK_GROUPS: "[]"}), two_roles({})),
    ("several-application-ids", report("mixed-app-ids"), rewritten("mixed-app-ids")),
    ("placeholder-label", report("yunikorn-labels"), rewritten("yunikorn-labels", queue="root.a")),
    ("not-one-gang", report("ray-redis-cleanup"), rewritten("ray-redis-cleanup")),
    (
        "operator-writes-gang",
        rewritten("ray-autoscaling")
        | {"metadata": {"name": "a", "labels": {"ray.io/scheduler-name": "yunikorn"}}},
        rewritten("ray-autoscaling"),
    ),
]


@pytest.mark.parametrize(("code", "wrong", "right"), OTHER_CASES, ids=[each[0] for each in OTHER_CASES])
def test_jobs_get_the_tpu_and_task_group_checks(code, wrong, right):
    found = [each for each in advice.lint(manifests.Document(wrong, "a.yaml")).findings if each.code == code]
    assert {(each.file, each.object.split("/")[0]) for each in found} == {("a.yaml", wrong["kind"])}
    assert all(each.fix for each in found)
    assert set(codes(right)) <= {"refused"}  # These jobs have no images.


def codes_of(*checks):
    return {code for code, check in CODES.items() if check in checks}


def test_every_code_has_a_case_and_a_line_in_the_docs():
    assert {each[0] for each in CASES} == codes_of("cluster")
    assert {each[0] for each in OTHER_CASES} == codes_of("tpu", "task-groups")
    lines = "".join(
        (ROOT / f"docs/reference/{page}.md").read_text() for page in ("kueue/lint", "slurm/catalog")
    ).splitlines()
    tables = "\n".join(line for line in lines if line.startswith("|"))
    assert set(CODES) <= set(re.findall(r"`([a-z-]+)`", tables))


def test_every_code_that_the_source_spells_out_is_registered():
    source = "".join(path.read_text() for path in (ROOT / "src/accelsched").rglob("*.py"))
    made = set(re.findall(r'(?:[ (]error|warning|Finding|_finding|scope.find)\(\s*"([a-z-]+)"', source))
    assert {"pod-count", "unrouted", "lone-cohort", "task-group-count"} <= made <= set(CODES)


@pytest.mark.parametrize("case", [c for c in CASES if c[0].startswith("missing-")], ids=lambda c: c[0])
def test_what_is_missing_from_a_whole_cluster_is_an_error(case):
    assert [each.code for each in advice.lint(case[4], complete=True).errors] == [case[0]]


def test_a_whole_cluster_has_no_other_members_or_local_queues():
    assert [each.code for each in advice.lint([*pair(), job("j", 9)], complete=True).errors] == [
        "never-admitted"
    ]
    assert (codes([FLAVOR, queue()]), codes([FLAVOR, queue()], complete=True)) == ([], ["unusable-quota"])


@pytest.mark.parametrize(("named", "errors"), [("e,f", 1), ("ff", 0)])
def test_a_live_queue_confirms_what_it_misses(named, errors):
    message = f"Can't admit new workloads: references missing ResourceFlavor(s): {named}."
    status = {"conditions": [condition("Active", "False", reason="FlavorNotFound", message=message)]}
    assert len(advice.lint([queue(status=status), LOCAL]).errors) == errors


def test_a_near_name_is_offered():
    lonely = [each for each in advice.lint([*pair(cohortName="orgs")]).findings if each.object == CQ]
    assert lonely[0].fix.endswith("did you mean 'org'?")


def test_a_job_is_reported_once_with_its_numbers():
    (found,) = advice.lint(alone(lws("l", 50, cpu=3))).findings
    assert (found.object, found.resource, found.short) == ("LeaderWorkerSet/default/l", "cpu", Quantity.of(2))
    both = alone(job("j", 5), workload("w", 5, **owned_by("Job", "j")))
    assert [each.object for each in advice.lint(both).findings] == ["Job/default/j"]
    assert [each.object for each in advice.lint(both[:3] + both[4:]).findings] == ["Workload/default/w"]


def test_a_job_that_has_ended_is_left_alone():
    wrong = tpu_objects.job(parallelism=2)
    assert set(codes(wrong)) == {"pod-count", "refused"}
    assert codes(wrong | {"status": {"conditions": [condition("Complete")]}}) == []


def test_what_could_not_be_checked_is_listed():
    report = advice.lint(alone(job("j", pod={"runtimeClassName": "absent"})))
    assert report.assumptions[-1].endswith("says why): Job/default/j")


def silenced(value):
    wrong = queue(namespaceSelector=None)
    wrong["metadata"]["annotations"] = {"accelsched/silence": value}
    return [FLAVOR, LOCAL, wrong]


def test_silences_reach_only_their_code_and_object():
    wrong, code = silenced(None), "no-namespace-selector"
    assert codes(wrong, silence=["lone-cohort", f"{code}:ClusterQueue/other", f"{code}:Cohort/cq"]) == [code]
    assert codes(wrong, silence=[code]) == codes(wrong, silence=[f"{code}:clusterqueue/cq"]) == []
    assert codes(silenced("lone-cohort")) == [code]
    report = advice.lint(silenced(f"lone-cohort,\n {code}"))
    assert (report.findings, [each.code for each in report.silenced]) == ((), [code])


def test_a_bad_silence_is_refused():
    assert "did you mean 'lone-cohort'?" in str(refusal(alone(), silence=["lone-cohorts"]))
    assert refusal(alone(), silence=["lone-cohort:cq"]).code == "invalid"
    assert str(refusal(silenced("all"))).startswith(
        "ClusterQueue cq: metadata.annotations[accelsched/silence]"
    )
    assert refusal(silenced(True)).code == "wrong-type"


def test_bad_input_is_refused():
    assert refusal([queue(cohort="org")]).code == "unknown-field"
    assert refusal([manifest("Service", "s", version="v1")]).code == "not-found"
    assert refusal(manifests.read(alone())).code == "wrong-type"
    assert (
        refusal(manifests.Document(listing(driver={"memory": "4Gi"}), "a.yaml"))
        .faults[0]
        .source.startswith("a.yaml")
    )


def test_aliases_and_loops_in_a_job_cost_nothing():
    bomb = [{}]
    for _ in range(15):
        bomb = [bomb] * 10
    bomb.append(bomb)
    assert codes(alone(job("j", pod={"hostAliases": bomb}))) == []


def test_a_cluster_built_by_hand():
    cluster = quota.Cluster(
        [
            quota.ClusterQueue("a", {"f": {"gpu": 8, "memory": "512m"}}),
            quota.ClusterQueue("b", {"g": {"memory": 64}}),
        ],
        nodes=[Node("n", {"gpu": 4, "memory": "1Gi"})],
        waiting=[quota.Workload("big", {"gpu": 9}, "a"), quota.Workload("lost", {"gpu": 1}, "c")],
    )
    assert [(each.severity, each.code, each.object) for each in advice.lint(cluster).findings] == [
        ("error", "memory-in-m", "ClusterQueue/a"),
        ("error", "never-admitted", "Workload/big"),
        ("error", "missing-cluster-queue", "Workload/lost"),
        ("warning", "quota-above-nodes", "ResourceFlavor/f"),
    ]


SURPRISES = {
    "cohort-quota-adds": "cohort-quota-adds",
    "lending-limit-caps-a-borrower": "never-admitted",
    "unset-borrowing-limit-is-unlimited": "unreclaimable-quota",
    "quota-cut-evicts-nothing": "usage-above-quota",
    "no-namespace-selector-admits-nobody": "no-namespace-selector",
    "uncovered-ephemeral-storage": "never-admitted",
    "guarantee-does-not-preempt-while-borrowing": "guarantee-cannot-preempt",
}


def cases(kind):
    with gzip.open(ROOT / f"tests/conformance/cases/quota/{kind}.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


@pytest.mark.parametrize("case", cases("surprises"), ids=lambda case: case["id"])
def test_each_surprise_is_found(case):
    assert SURPRISES[case["id"]] in codes(case["input"]["objects"])


def test_each_recorded_quirk_is_foreseen():
    quirks = {"quirk:pods-not-searched": "pods-not-searched", "quirk:masked-preemption": "masked-preemption"}
    tagged = [(quirks[tag], case) for case in cases("admit") for tag in case.get("tags", ()) if tag in quirks]
    assert {code for code, _ in tagged} == set(quirks.values())
    assert [case["id"] for code, case in tagged if code not in codes(case["input"]["objects"])] == []


@given(strategies.clusters())
def test_jobs_are_reported_exactly_if_they_are_never_admitted(cluster):
    found = {each.object for each in advice.lint(cluster).findings if each.code == "never-admitted"}
    never = {
        key for key, each in cluster.waiting.items() if isinstance(quota.decide(cluster, each), quota.Never)
    }
    assert found == {f"Workload/{key}" for key in never}


@given(st.data())
def test_an_error_in_part_of_the_input_is_one_in_the_whole(data):
    whole = [*data.draw(st.sampled_from([side for case in CASES for side in case[4:]]))]
    part = [each for each in whole if data.draw(st.booleans())]
    errors = [
        {
            (each.code, each.object)
            for each in advice.lint([*objects, FLAVOR | {"metadata": {"name": "z"}}]).errors
        }
        for objects in (part, whole)
    ]
    assert errors[0] <= errors[1]


def without_limit(owner, path):
    i, j, k = map(int, re.findall(r"\d+", path))
    groups = list(owner.resource_groups)
    flavors = list(groups[i].flavors)
    resources = list(flavors[j].resources)
    field = "borrowing_limit" if path.endswith("borrowingLimit") else "lending_limit"
    resources[k] = resources[k][0], attrs.evolve(resources[k][1], **{field: None})
    flavors[j] = attrs.evolve(flavors[j], resources=resources)
    groups[i] = attrs.evolve(groups[i], flavors=flavors)
    return attrs.evolve(owner, resource_groups=groups)


@given(strategies.clusters(max_waiting=0))
def test_removing_a_limit_that_never_binds_changes_nothing(cluster):
    for each in advice.lint(cluster).findings:
        if each.code == "limit-never-binds":
            kind, name = each.object.split("/")
            owner = (cluster.cohorts if kind == "Cohort" else cluster.queues)[name]
            assert cluster.replace(without_limit(owner, each.path)).status() == cluster.status()


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(max_examples=settings().max_examples * 5)
@given(st.data())
def test_mutated_input_raises_only_the_librarys_errors(data):
    inputs = [case[4] for case in CASES] + [[case[1]] for case in OTHER_CASES]
    documents = json.loads(json.dumps(data.draw(st.sampled_from(inputs))))
    owner, key = data.draw(st.sampled_from(list(places(documents))))
    owner[key] = data.draw(
        st.sampled_from([None, True, -1, 10**30, 0.5, "", "1m", "1e99", [], [1], {}, {1: 2}])
    )
    try:
        shown = [str(each) for each in advice.lint(documents).findings]
    except InvalidInputError as error:
        shown = [str(error)]
    assert all(shown)


def test_published_set_ups_have_no_errors(samples):
    files = {
        path.name: [manifests.Document(each, path.name) for each in yaml.safe_load_all(path.read_text())]
        for path in (samples / "kueue").glob("*.yaml")
    }
    assert {name: advice.lint(each).errors for name, each in files.items()} == dict.fromkeys(files, ())
    cohort = [each for name in files if name.startswith("gke-kueue-cohort") for each in files[name]]
    assert sorted(codes(cohort, complete=True)) == 2 * ["limit-never-binds"] + 2 * ["unreclaimable-quota"]


def test_explain_does_not_import_lint():
    program = "import sys, accelsched.cli.commands.explain; print(*sys.modules)"
    assert "advice._lint" not in subprocess.check_output([sys.executable, "-c", program], text=True)
