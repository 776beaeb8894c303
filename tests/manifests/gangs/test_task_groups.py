import json

import pytest

from accelsched import manifests
from accelsched.gang import Gang
from accelsched.resources import Quantity, ResourceMap
from tests.manifests.gangs import GROUP_NAME, TASK_GROUPS, batch_job, refusal, spark

GROUP = {"name": "main", "minMember": 4, "minResource": {"cpu": 2}}


def annotated(groups=(GROUP,), marks=(), labels=(("applicationId", "a"),), **spec):
    job = batch_job(labels=dict(labels), **spec)
    annotations = {TASK_GROUPS: json.dumps(groups), GROUP_NAME: "main", **dict(marks)}
    job["spec"]["template"]["metadata"]["annotations"] = annotations
    return job


def test_keys_match_in_any_case_and_unknown_ones_are_passed_over():
    text = (
        '[{"NAME": "a", "minmember": 2, "MinResource": {"cpu": 0.5}, "x": 1, "tolerations": [{"Key": "k"}]}]'
    )
    (group,) = manifests.read_task_groups(text).groups
    assert (group.name, group.count, group.pod.requests) == ("a", 2, ResourceMap({"cpu": "500m"}))
    assert group.pod.tolerations[0].key == "k"


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"name": ""}, "[1].name"),
        ({"name": "main"}, "[1].name"),
        ({"minMember": "1"}, "[1].minMember"),
        ({"minMember": 1.0}, "[1].minMember"),
        ({"minMember": 0}, "[1].minMember"),
        ({"minMember": 2**31}, "[1].minMember"),
        ({"minResource": None}, "[1].minResource"),
        ({"minResource": {"memory": "1g"}}, "[1].minResource[memory]"),
        ({"minResource": {"cpu": -1}}, "[1].minResource[cpu]"),
    ],
)
def test_one_bad_group_voids_the_list(change, path):
    text = json.dumps([GROUP, GROUP | {"name": "other"} | change])
    assert refusal(manifests.read_task_groups, text).path == path


@pytest.mark.parametrize("text", ["", "{}", "[NaN]", "[" * 10**5, f"[{'1' * 10**5}]", " " * 10**6], ids=len)
def test_text_that_is_no_list_is_refused(text):
    assert refusal(manifests.read_task_groups, text).code in ("syntax", "wrong-type", "too-large")


def test_a_finding_says_what_is_short_and_by_how_much():
    (found,) = manifests.check_task_groups(annotated([GROUP | {"minResource": {"cpu": "1999m"}}]))
    assert (found.code, found.severity, found.group) == ("placeholder-too-small", "error", "main")
    assert found.path == f"spec.template.metadata.annotations[{TASK_GROUPS}]"
    assert (found.resource, found.needed, found.short) == ("cpu", Quantity.of(2), Quantity.of("1m"))


POLICY = "yunikorn.apache.org/schedulingPolicyParameters"
TOLERATION = {"key": "gpu", "value": "a"}


@pytest.mark.parametrize(
    ("job", "codes"),
    [
        (annotated(), []),
        (annotated([GROUP | {"minResource": {"cpu": 3, "memory": "1Gi"}}]), []),
        (annotated([GROUP | {"minResource": {}}]), ["placeholder-too-small"]),
        (annotated([GROUP | {"minMember": "4"}]), ["task-groups-invalid"]),
        (annotated([GROUP | {"minMember": 3}]), ["task-group-count"]),
        (annotated([GROUP | {"minMember": 5}]), ["task-group-count"]),
        (annotated(marks={GROUP_NAME: "mian"}), ["task-group-not-joined", "task-group-count"]),
        (annotated(labels={"applicationId": "My_App"}), ["placeholder-name"]),
        (annotated(labels={}), ["no-application-id"]),
        (annotated(nodeSelector={"pool": "a"}), ["placeholder-placement"]),
        (annotated(tolerations=[TOLERATION]), ["placeholder-placement"]),
        (
            annotated(
                [GROUP | {"tolerations": [TOLERATION | {"operator": "Equal"}]}], tolerations=[TOLERATION]
            ),
            [],
        ),
        (annotated(marks={POLICY: "placeholderTimeoutInSeconds=30s"}), ["gang-parameter-ignored"]),
        (annotated(marks={POLICY: "placeholderTimeoutInSeconds=30 gangSchedulingStyle=Hard"}), []),
    ],
)
def test_findings(job, codes):
    assert [each.code for each in manifests.check_task_groups(job)] == codes


def test_spark_annotations_are_found_in_spark_conf():
    groups = [{"name": name, "minMember": 1, "minResource": {"cpu": 1, "memory": "1408Mi"}} for name in "de"]
    groups[1]["minResource"]["memory"] = "1408m"
    conf = {
        f"spark.kubernetes.driver.annotation.{TASK_GROUPS}": json.dumps(groups),
        f"spark.kubernetes.driver.annotation.{GROUP_NAME}": "d",
        f"spark.kubernetes.executor.annotation.{GROUP_NAME}": "e",
    }
    found = manifests.check_task_groups(spark(sparkConf=conf, batchScheduler="yunikorn"))
    assert [(each.code, each.path) for each in found] == [
        ("placeholder-too-small", f"spec.sparkConf[spark.kubernetes.driver.annotation.{TASK_GROUPS}]"),
        ("task-groups-overwritten", "spec.batchScheduler"),
    ]


def test_a_list_on_the_executors_alone_is_never_seen():
    job = manifests.for_yunikorn(spark()).apply(spark())
    job["spec"]["executor"]["annotations"][TASK_GROUPS] = job["spec"]["driver"]["annotations"].pop(
        TASK_GROUPS
    )
    assert [each.code for each in manifests.check_task_groups(job)] == ["task-groups-not-first"]


def test_a_bare_gang_and_no_annotation():
    (found,) = manifests.check_task_groups(Gang.of({"cpu": 3}, 4), annotation=json.dumps([GROUP]))
    assert found.short == Quantity.of(1)
    assert manifests.check_task_groups(batch_job()) is None
