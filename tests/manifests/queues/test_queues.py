"""What the recorded cases leave out: "now", users, and how many pods would fit."""

import contextlib
import json
import random

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from accelsched import manifests
from accelsched.errors import InvalidInputError
from accelsched.gang import Gang
from tests.conformance import CASES, read_cases
from tests.manifests.damage import damaged
from tests.manifests.reading.test_bad_input import NOT_JSON

Y = "yunikorn.apache.org/"
RECORDED = {each["id"]: each["input"]["documents"] for each in read_cases(CASES / "gang/queue_fit.jsonl.gz")}


def node(name="n", cpu=64, ready="True"):
    status = {"allocatable": {"cpu": cpu, "pods": 110}, "conditions": [{"type": "Ready", "status": ready}]}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}


def pod(name, cpu, labels=None, annotations=None, on="n"):
    spec = {
        "schedulerName": "yunikorn",
        "nodeName": on,
        "containers": [{"resources": {"requests": {"cpu": cpu}}}],
    }
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def queues(*leaves, rules=(), **root):
    top = {"name": "root", "submitacl": "*", "queues": list(leaves), **root}
    return {"partitions": [{"name": "default", "placementrules": list(rules), "queues": [top]}]}


def leaf(name, cores=None, **more):
    return {"name": name, "resources": {"max": {"vcore": cores}} if cores else {}, **more}


def yunikorn(count, objects, queue="root.a", cpu=1, **options):
    pods = Gang.of({"cpu": cpu}, count)
    plan = manifests.for_yunikorn(pods, app_id="new", queue=queue)
    (fit,) = manifests.check_queue(pods, objects, plan=plan, **options)
    return fit


def volcano(count, objects, queue="a"):
    pods = Gang.of({"cpu": 1}, count)
    (fit,) = manifests.check_queue(pods, objects, plan=manifests.for_volcano(pods, name="new", queue=queue))
    return fit


def scheduling(kind, name, status=None, **spec):
    metadata = {"name": name}
    return {
        "apiVersion": "scheduling.volcano.sh/v1beta1",
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
        "status": status,
    }


@given(st.integers(1, 40), st.integers(1, 20), st.integers(0, 20), st.booleans())
def test_the_most_that_is_offered_fits_and_one_more_does_not(count, limit, used, is_volcano):
    if is_volcano:
        other = scheduling("PodGroup", "other", {"phase": "Inqueue"}, queue="a", minResources={"cpu": used})
        ask, objects = volcano, [scheduling("Queue", "a", capability={"cpu": limit}), other]
    else:
        ask, objects = yunikorn, [queues(leaf("a", limit)), node(), pod("other", used, {"queue": "root.a"})]
    fit = ask(count, objects)
    assert (fit.verdict, bool(fit)) == ("fits" if count <= limit else "never", count <= limit - used)
    assert fit.most == (None if fit else limit if count > limit else max(limit - used, 0) or None)


@pytest.mark.parametrize(
    ("case", "resource"),
    [("yunikorn-maxapplications-reached", "applications"), ("volcano-waits-behind-inqueue", "cpu")],
)
def test_the_recorded_cases_that_wait_say_for_what(case, resource):
    (fit,) = manifests.check_queue(RECORDED[case][-1], RECORDED[case])
    assert (fit.verdict, fit.starts_now, [each.resource for each in fit.ceilings]) == (
        "fits",
        False,
        [resource],
    )
    assert "but must wait" in str(fit)


def test_now_is_not_answered_without_pods():
    assert yunikorn(1, [queues(leaf("a")), node()]).starts_now is None


def test_a_siblings_pods_count_against_the_parent():
    config = queues(leaf("org", 8, queues=[leaf("a"), leaf("b")]))
    fit = yunikorn(4, [config, node(), pod("other", 6, {"queue": "root.org.b"})], "root.org.a")
    assert [(each.queue, str(each.free)) for each in fit.ceilings] == [("root.org", "2")]


def test_a_pod_that_no_node_holds_never_fits():
    fit = yunikorn(1, [queues(leaf("a")), node("n", 4), node("m", 4)], cpu=6)
    assert (fit.verdict, fit.ceilings[0].basis) == ("never", "nodes")


@pytest.mark.parametrize(
    ("who", "verdict"),
    [
        ({}, "unknown"),
        ({"user": "ann"}, "fits"),
        ({"user": "bo"}, "refused"),
        ({"user": "bo", "groups": "ml"}, "fits"),
    ],
)
def test_an_acl_rests_on_the_user(who, verdict):
    assert yunikorn(1, [queues(leaf("a", submitacl="ann ml"), submitacl="")], **who).verdict == verdict


@pytest.mark.parametrize(
    ("who", "verdict"),
    [
        ({}, "unknown"),
        ({"user": "ann"}, "fits"),
        ({"user": "bo"}, "never"),
        ({"user": "ann", "groups": ["ml"]}, "never"),
    ],
)
def test_a_users_own_limit_goes_before_the_wildcard_and_a_groups_binds_too(who, verdict):
    named = [("users", "ann", 8), ("users", "*", 2), ("groups", "ml", 3)]
    limits = [{key: [name], "maxresources": {"vcore": cores}} for key, name, cores in named]
    assert yunikorn(4, [queues(leaf("a", limits=limits))], **who).verdict == verdict


@pytest.mark.parametrize(("user", "queue"), [("ml-ann", "root.ml"), ("bo", "root.a")])
def test_a_filter_passes_a_rule_over(user, queue):
    rules = [{"name": "fixed", "value": "ml", "filter": {"users": ["^ml-"]}}, {"name": "provided"}]
    assert yunikorn(1, [queues(leaf("a"), leaf("ml"), rules=rules)], user=user).queue == queue


@pytest.mark.parametrize("asked", ["root.none", "root.org", "root.closed"])
@pytest.mark.parametrize(("acl", "verdict"), [("*", "fits"), ("", "refused")])
def test_the_default_queue_takes_whatever_gets_no_usable_queue(asked, acl, verdict):
    config = queues(leaf("org", parent=True), leaf("closed"), leaf("default", submitacl=acl), submitacl="")
    fit = yunikorn(1, [config], asked)
    assert fit.verdict == verdict
    assert verdict == "refused" or fit.queue == "root.default"


@pytest.mark.parametrize("empty", [{}, {"resources": {"max": {}}}, {"properties": {"a": ""}}])
def test_an_empty_child_template_does_not_hide_the_one_above(empty):
    config = queues(
        leaf("org", parent=True, childtemplate=empty),
        rules=[{"name": "provided", "create": True}],
        childtemplate={"resources": {"max": {"vcore": 2}}},
    )
    assert yunikorn(3, [config], "root.org.new").most == 2


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (queues(leaf("a"), leaf("A")), "more than once"),
        (queues(leaf("a.b")), "not a queue's name"),
        (queues(leaf("a"), resources={"max": {"vcore": 1}}), "may have no max"),
        (queues(leaf("a", resources={"max": {"memory": "1K"}})), "no amount to YuniKorn"),
        (queues(leaf("a"), rules=[{"name": "fixed", "value": "b"}]), "lacks create"),
        (
            queues(
                leaf("a", queues=[leaf("b")]),
                rules=[{"name": "user", "parent": {"name": "fixed", "value": "a"}}],
            ),
            "parent: true",
        ),
        (queues(leaf("a"), rules=[{"name": "user", "filter": {"users": ["(a"]}}]), "regular expression"),
        ({"partitions": [{"name": "other", "queues": [leaf("root")]}]}, "none called default"),
    ],
)
def test_an_invalid_file_is_refused_with_its_cause(config, cause):
    fit = yunikorn(1, [config])
    assert fit.verdict == "refused"
    assert cause in str(fit)


def test_the_configs_map_goes_before_the_defaults_and_two_of_a_name_are_bad_input():
    def config_map(name, cores):
        data = {"queues.yaml": json.dumps(queues(leaf("a", cores)))}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}

    assert yunikorn(4, [config_map("yunikorn-defaults", 1), config_map("yunikorn-configs", 4)])
    with pytest.raises(InvalidInputError, match=r"another queues\.yaml"):
        yunikorn(4, [config_map("yunikorn-configs", 1), queues(leaf("a"))])


def test_queues_that_aliases_repeat_are_refused():
    wide = leaf("a")
    for _ in range(30):
        wide = leaf("a", queues=[wide, wide])
    with pytest.raises(InvalidInputError, match="more than 500000 values"):
        yunikorn(1, [queues(wide)])


def test_a_queues_file_may_be_as_large_as_a_config_map():
    def config_map(size):
        data = {"queues.yaml": json.dumps(queues(leaf("a", 4))) + "\n#" + "-" * size}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data}

    assert yunikorn(5, [config_map(10**6)]).verdict == "never"
    with pytest.raises(InvalidInputError, match="longer than 1048576"):
        yunikorn(5, [config_map(2**20)])


def test_queues_that_nest_too_deep_are_refused():
    deep = leaf("a")
    for _ in range(40):
        deep = leaf("a", queues=[deep])
    with pytest.raises(InvalidInputError, match="nests more than 32"):
        yunikorn(1, [queues(deep)])


@pytest.mark.parametrize(("count", "starts"), [(2, True), (3, False)])
def test_proportion_deals_the_nodes_out_by_weight(count, starts):
    waiting = pod("p", 8, annotations={"scheduling.k8s.io/group-name": "other"}, on=None)
    objects = [scheduling("Queue", "a"), scheduling("Queue", "b", weight=3), node(cpu=8), waiting]
    fit = volcano(count, [*objects, scheduling("PodGroup", "other", {"phase": "Pending"}, queue="b")])
    assert (fit.verdict, fit.starts_now) == ("fits", starts)


def test_volcano_counts_only_ready_nodes_and_open_queues():
    assert volcano(8, [scheduling("Queue", "a"), node(cpu=4), node("m", 4, "False")]).verdict == "never"
    assert volcano(1, [scheduling("Queue", "a", {"state": "Closed"})]).verdict == "refused"


def volcano_job(*tasks, **spec):
    def task(name, replicas, resources, **more):
        return {
            "name": name,
            "replicas": replicas,
            "template": {"spec": {"containers": [{"resources": resources}]}},
            **more,
        }

    spec = {"queue": "a", "tasks": [task(*each[:3], **dict(*each[3:])) for each in tasks], **spec}
    return {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "j"}, "spec": spec}


SMALL, LARGE = {"requests": {"cpu": 1}}, {"requests": {"cpu": 8}}
AFTER_A = {"dependsOn": {"name": ["a"]}}


@pytest.mark.parametrize(
    ("job", "verdict"),
    [
        (volcano_job(("a", 1, LARGE), ("b", 4, SMALL), minAvailable=2), "never"),
        (volcano_job(("a", 7, {"limits": {"cpu": 1}})), "never"),
        (volcano_job(("a", 8, SMALL, {"partitionPolicy": {"minPartitions": 3, "partitionSize": 2}})), "fits"),
        (volcano_job(("a", 1, SMALL), ("b", 1, SMALL, AFTER_A)), "refused"),
        (volcano_job(("a", 1, SMALL), ("b", 1, SMALL, AFTER_A), minAvailable=1), "fits"),
        (volcano_job(("a", 1, SMALL, AFTER_A)), "refused"),
        (volcano_job(("a", 1, SMALL), ("a", 1, SMALL)), "refused"),
        (volcano_job(), "refused"),
    ],
)
def test_a_volcano_job(job, verdict):
    (fit,) = manifests.check_queue(job, [scheduling("Queue", "a", capability={"cpu": 6})])
    assert fit.verdict == verdict


def test_a_pod_group_that_is_not_given_is_unknown():
    job = RECORDED["volcano-pods-not-limited"][-1]
    assert [each.verdict for each in manifests.check_queue(job)] == ["unknown"]


def test_damaged_input_gets_an_answer_or_a_clear_error():
    rng, answered = random.Random(1), 0
    for documents in [*RECORDED.values()] * 15:
        copied = json.loads(json.dumps(documents))
        for each in copied:
            if "data" in each:
                each["data"] = {key: yaml.safe_load(text) for key, text in each["data"].items()}
        *objects, job = damaged(copied, rng, NOT_JSON)
        with contextlib.suppress(InvalidInputError):
            answered += sum(bool(str(each)) for each in manifests.check_queue(job, objects))
    assert 0 < answered < 15 * len(RECORDED)
