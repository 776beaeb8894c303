import contextlib
import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched import manifests
from accelsched.errors import InvalidInputError
from accelsched.gang import Gang, spark_gang
from accelsched.resources import pod_requests
from accelsched.strategies import gangs
from tests.conformance import CASES, read_cases
from tests.manifests.gangs import TASK_GROUPS, batch_job

WRITERS = (manifests.for_yunikorn, manifests.for_volcano, manifests.for_coscheduling)
RECORDED = [
    case for case in read_cases(CASES / "gang/spark_yunikorn.jsonl.gz") if "error" not in case["expect"]
]
APPLICATIONS = [case["input"]["application"] for case in RECORDED]
SECRET = "hunter2"


def one_of(items):
    return st.integers(0, len(items) - 1).map(items.__getitem__)


def annotation(gang):
    return manifests.for_yunikorn(gang, app_id="a").pods[0].annotations[TASK_GROUPS]


@given(gangs())
def test_an_annotation_reads_back_as_the_same_groups(gang):
    def facts(group):
        pod = group.pod
        size = pod_requests(pod.resources).amounts()
        return group.name, group.least, size, pod.labels, pod.node_selector, pod.affinity, pod.tolerations

    text = annotation(gang)
    back = manifests.read_task_groups(text)
    assert list(map(facts, back.groups)) == list(map(facts, gang.groups))
    assert annotation(back) == text


@given(gangs())
def test_a_placeholder_is_never_smaller_than_its_pod(gang):
    text = annotation(gang)
    for real, held in zip(gang.groups, manifests.read_task_groups(text).groups, strict=True):
        assert all(held.pod.requests[name] >= need for name, need in pod_requests(real.pod.resources).items())
    assert manifests.check_task_groups(gang, annotation=text) == ()


def test_the_check_finds_each_placeholder_that_the_operator_makes_too_small():
    caught = 0
    for case in RECORDED:
        theirs = case.get("upstream", case["expect"])
        if "error" in theirs:
            continue
        held = {
            group.name: group.pod.requests
            for group in manifests.read_task_groups(theirs["annotation"]).groups
        }
        short = {
            (group.name, name)
            for group in manifests.read_task_groups(case["expect"]["annotation"]).groups
            for name, need in group.pod.requests.items()
            if group.name in held and need > held[group.name].get(name, need * 0)
        }
        found = manifests.check_task_groups(case["input"]["application"], annotation=theirs["annotation"])
        assert {
            (each.group, each.resource) for each in found if each.code == "placeholder-too-small"
        } == short
        caught += bool(short)
    assert caught > 100


def containers_of(data):
    if isinstance(data, dict | list):
        yield data
        for each in data.values() if isinstance(data, dict) else data:
            yield from containers_of(each)


@given(one_of(APPLICATIONS), st.sampled_from(WRITERS))
def test_no_input_is_changed_or_shared(application, write):
    before = json.dumps(application)
    for each in list(containers_of(write(application).apply(application))):
        each.clear()
    assert json.dumps(application) == before


ODD = [
    None,
    True,
    -1,
    0,
    2**31,
    10**5000,
    1.5,
    float("nan"),
    "",
    "x",
    "9" * 5000,
    "1e400",
    "\ud800",
    b"x",
    [],
    {},
]
ODD += [[[]], [{}], {1: 2}, {"a_b": 1}, {"value": SECRET}, [SECRET], json.loads("[" * 60 + "]" * 60)]


@st.composite
def mutated(draw, originals):
    data = copy.deepcopy(draw(one_of(originals)))
    for _ in range(draw(st.integers(1, 3))):
        owner = draw(one_of([each for each in containers_of(data) if each]))
        key = draw(one_of(list(owner) if isinstance(owner, dict) else range(len(owner))))
        owner[key] = copy.deepcopy(draw(one_of(ODD)))
    return data


JOBS = [manifests.for_yunikorn(each).apply(each) for each in (*APPLICATIONS[::8], *[batch_job()] * 8)]


@settings(max_examples=settings().max_examples * 5)
@given(mutated(JOBS))
def test_mutated_jobs_raise_only_our_errors(job):
    for function in (*WRITERS, manifests.check_task_groups, manifests.read_job):
        try:
            result = function(job)
            if function in WRITERS:
                result.apply(job)
        except InvalidInputError as error:
            result = error
        if isinstance(result, InvalidInputError):
            assert SECRET not in str(result)


@given(mutated([case["expect"]["task_groups"] for case in RECORDED]))
def test_mutated_annotations_are_read_or_reported(groups):
    try:
        text = json.dumps(groups)
    except (TypeError, ValueError):
        return
    found = manifests.check_task_groups(Gang.of({}), annotation=text)
    assert {each.code for each in found} & {"task-groups-invalid", "task-group-not-joined"}


@given(mutated([each["spec"]["sparkConf"] for each in APPLICATIONS if each["spec"].get("sparkConf")]))
def test_mutated_settings_raise_only_our_errors(conf):
    with contextlib.suppress(InvalidInputError):
        assert spark_gang(conf).groups[0].count == 1
