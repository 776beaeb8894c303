import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.gang import TaskGroup
from accelsched.resources import FinalValue, Quantity, ResourceMap, TaskDefaults, TaskPolicy, TaskResources

amounts = st.dictionaries(
    st.sampled_from(["cpu", "memory", "gpu", "ephemeral_storage"]),
    st.sampled_from(["0", "250m", "750m", "1", "1500m", "2", "8", "1G", "1Gi", "1073741824"]),
)
tasks = st.builds(TaskResources, amounts, amounts)
scopes = st.sampled_from([("a", "", ""), ("a", "x", ""), ("a", "x", "w"), ("a", "y", ""), ("b", "", "")])
overrides = st.builds(
    lambda defaults, limits, s: TaskDefaults(defaults, limits, project=s[0], domain=s[1], workflow=s[2]),
    amounts,
    amounts,
    scopes,
)
policies = st.builds(TaskPolicy, st.builds(TaskDefaults, amounts, amounts), st.lists(overrides, max_size=3))
WHERE = ("a", "x", "w")


@given(policies, tasks)
def test_a_request_is_within_its_limit_and_that_within_the_one_in_force(policy, task):
    final, caps = policy.resolve(task, *WHERE).task, policy.in_force(*WHERE).limits
    assert final.requests.keys() == final.limits.keys() >= {"cpu", "memory"}
    for name, limit in final.limits.items():
        assert final.requests[name] <= limit <= caps.get(name, limit)


@given(policies, tasks)
def test_resolving_a_resolved_task_changes_nothing(policy, task):
    once = policy.resolve(task, *WHERE).task
    again = policy.resolve(once, *WHERE)
    assert repr(again.task) == repr(once)
    assert not any(value.lowered_by for value in [*again.request_of.values(), *again.limit_of.values()])


@given(policies, tasks)
def test_each_value_is_found_where_it_says_it_came_from(policy, task):
    resolved = policy.resolve(task, *WHERE)
    owner = "platform" if resolved.in_force is policy.platform else "override"
    origins = {"task-request": task.requests, "task-limit": task.limits, owner: resolved.in_force.defaults}
    bounds = {"task-limit": task.limits, owner: resolved.in_force.limits}
    for name, value in [*resolved.request_of.items(), *resolved.limit_of.items()]:
        assert value.original == (Quantity(0) if value.origin == "unset" else origins[value.origin][name])
        assert value.quantity == (bounds[value.lowered_by][name] if value.lowered_by else value.original)
        assert (value.quantity < value.original) == bool(value.lowered_by)


@given(policies, tasks)
def test_a_task_group_takes_the_final_requests(policy, task):
    requests = policy.resolve(task, *WHERE).requests
    assert TaskGroup("task", 1, requests).pod.requests == requests


@given(policies, tasks)
def test_values_hash_and_pickle(policy, task):
    values = (policy, task, policy.resolve(task, *WHERE), policy.check_registration(task, "a", "x"))
    copies = pickle.loads(pickle.dumps(values))
    assert {copies} == {values}
    assert copies[0].in_force(*WHERE) == policy.in_force(*WHERE)


def test_the_final_maps_use_the_names_of_kubernetes():
    policy = TaskPolicy(TaskDefaults(), gpu_resource="amd.com/gpu")
    resolved = policy.resolve(TaskResources.of(gpu=2, ephemeral_storage=("1Gi", "2Gi")), "a", "x")
    assert resolved.requests == ResourceMap(
        {"cpu": 0, "memory": 0, "amd.com/gpu": 2, "ephemeral-storage": "1Gi"}
    )
    assert str(resolved.limits["ephemeral-storage"]) == "2Gi"


def test_a_request_can_be_lowered_by_the_tasks_own_limit():
    policy = TaskPolicy(TaskDefaults(limits={"cpu": "500m"}))
    resolved = policy.resolve(TaskResources.of(cpu=("750m", "250m")), "a", "x")
    assert resolved.request_of["cpu"] == FinalValue(
        Quantity.of("250m"), "task-request", Quantity.of("750m"), "task-limit"
    )
    assert str(resolved).splitlines()[::2] == [
        "cpu request 250m: the task's request, 750m, lowered to the task's limit",
        "memory request 0: the task sets none, and the platform's default is unset",
    ]


def test_registration_gives_every_refusal():
    policy = TaskPolicy(TaskDefaults(limits={"cpu": 2}))
    found = policy.check_registration(TaskResources.of(cpu=(8, 4), gpu=("500m", 2)), "a", "x")
    assert list(map(str, found)) == [
        "gpu count 500m is not a whole number",
        "cpu request 8 is above the task's limit, 4",
        "cpu limit 4 is above the platform's limit, 2",
        "cpu request 8 is above the platform's limit, 2",
        "gpu request 500m must equal the task's limit, 2",
    ]


def test_an_override_that_a_different_one_replaces_is_listed():
    old, new = (TaskDefaults({"cpu": cpu}, project="a") for cpu in (1, 2))
    policy = TaskPolicy(TaskDefaults(), [old, new, new])
    assert (policy.replaced, policy.in_force("a", "x")) == ((old,), new)


def test_keywords_follow_flytekit():
    task = TaskResources.of(cpu=0.5, mem=[None, 1024], gpu=0, ephemeral_storage="0")
    assert task == TaskResources({"cpu": "500m", "ephemeral_storage": 0}, {"memory": "1Ki"})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: TaskResources.of("t", mem="4GB"), "task 't': mem: '4GB' .* did you mean '4G' or '4Gi'"),
        (lambda: TaskResources.of(mem=1, memory=2), "give mem or memory, not both"),
        (lambda: TaskResources.of(cpu=(1, 2, 3)), "cpu: give a request, or a pair"),
        (lambda: TaskResources.of(gpu=False), "gpu: False is not a quantity"),
        (lambda: TaskResources(limits={"memroy": 1}), "limits: 'memroy' .* did you mean 'memory'"),
        (lambda: TaskResources([1]), "requests: must be a mapping"),
        (lambda: TaskResources({1: 1}), "name must be text"),
        (lambda: TaskDefaults({"memory": "1K"}), r"defaults\[memory\]: '1K' .* did you mean '1k'"),
        (lambda: TaskDefaults(domain="x"), "needs a project"),
        (lambda: TaskDefaults(project="a", workflow="w"), "needs a domain"),
        (lambda: TaskPolicy(TaskDefaults(project="a")), "platform: .* no project"),
        (lambda: TaskPolicy(TaskDefaults(), [TaskDefaults()]), r"overrides\[0\]: .* with a project"),
        (lambda: TaskPolicy(TaskDefaults(), gpu_resource="cpu"), "gpu_resource: must be a name such as"),
        (lambda: TaskPolicy(TaskDefaults()).resolve({"cpu": 1}, "a", "x"), "task: must be a TaskResources"),
        (lambda: TaskPolicy(TaskDefaults()).in_force("a", None), "domain: must be text"),
    ],
)
def test_bad_values_are_refused(build, message):
    with pytest.raises(InvalidInputError, match=message):
        build()
