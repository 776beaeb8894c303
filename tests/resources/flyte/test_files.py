import contextlib
import copy
import datetime
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.resources import ResourceMap, TaskResources, read_task_policy, read_task_resources


def faults(read, *args, **options):
    with pytest.raises(InvalidInputError) as caught:
        read(*args, **options)
    return [str(fault) for fault in caught.value.faults]


def entries(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def test_a_key_left_out_keeps_its_built_in_value_and_zero_unsets_it():
    policy = read_task_policy({"limits": {"cpu": 0, "gpu": None, "ephemeralStorage": "1Ti"}})
    assert policy.platform.defaults == ResourceMap({"cpu": 2, "memory": "200Mi"})
    assert policy.platform.limits == ResourceMap({"memory": "1Gi", "gpu": 1, "ephemeral_storage": "1Ti"})
    assert policy.platform.describe("limits", "memory") == "flyteadmin's built-in limit"
    assert policy.platform.describe("limits", "ephemeral_storage") == "the platform's limit"
    assert not read_task_policy({}, built_in=False).platform.limits


def test_the_section_may_be_bare_or_in_its_file_and_keys_in_any_case():
    bare = read_task_policy({"defaults": {"cpu": 0.5}})
    assert read_task_policy({"logger": {"level": 4}, "task_resources": {"defaults": {"cpu": "500m"}}}) == bare
    assert read_task_policy({"Task_Resources": {"Defaults": {"CPU": "0.5"}}}) == bare
    assert read_task_policy({"task_resources": None}) == read_task_policy() != bare


def test_empty_documents_and_nulls_are_passed_over():
    clean = read_task_policy(None, {"project": "a"})
    assert read_task_policy(None, [None, {"project": "a", "domain": None, "limits": {"cpu": None}}]) == clean
    assert read_task_resources(None) == read_task_resources({"requests": None}) == TaskResources()


def test_slips_with_no_effect_pass_unless_strict():
    overrides = [{"project": "a", "limits": {"storage": "1GB", "cpu": "1"}}, {"project": "A"}]
    storage, project = faults(read_task_policy, None, overrides)
    assert "is not a quantity" in storage
    assert "is not a project's ID" in project
    assert read_task_policy(None, overrides, strict=False).in_force("a", "x").limits == ResourceMap(
        {"cpu": 1}
    )
    assert read_task_resources({"limits": entries(STORAGE="1K")}, strict=False) == TaskResources()


def test_storage_is_parsed_and_has_no_effect():
    block = {"limits": {"storage": "1Gi"}}
    assert read_task_policy(block, {"project": "a", **block}) == read_task_policy({}, {"project": "a"})
    assert read_task_resources({"requests": entries(STORAGE="1Gi") * 2}) == TaskResources()
    assert "did you mean '1k'" in faults(read_task_resources, {"limits": entries(STORAGE="1K")})[0]


def test_an_entry_may_give_its_name_as_protobufs_number():
    task = read_task_resources({"requests": [{"name": 3, "value": "1Gi"}, {"name": 2, "value": 1}]})
    assert task == TaskResources.of(mem="1Gi", gpu=1)


def test_every_fault_of_a_policy_names_its_owner_and_field():
    overrides = [
        {"project": "a", "domain": "x", "limits": {"memory": "4GB", "cpu": 2, "ephemeralStorage": "1Gi"}},
        {"project": 7},
        {"projcet": "a"},
        {"project": "a", "workflow": "w"},
        {"project": "a", "domain": "\x1b[2J", "defaults": {"cpu": "1", "CPU": "2"}},
    ]
    first = "overrides[0], override 'a/x': limits"
    assert faults(read_task_policy, {"limits": {"ephemeral_storage": 1, "memory": "1K"}}, overrides) == [
        "overrides[3], override 'a//w': domain: an override for a workflow needs a domain",
        "task_resources: limits: 'ephemeral_storage' is not a known key; did you mean 'ephemeralStorage'?",
        "task_resources: limits.memory: '1K' is not a quantity: did you mean '1k'?",
        f"{first}: 'ephemeralStorage' is not a known key; did you mean 'ephemeral_storage'?",
        f"{first}.memory: '4GB' is not a quantity: did you mean '4G' or '4Gi'?",
        f"{first}.cpu: flytectl refuses a bare number; put it in quotes",
        "overrides[1]: project: must be text, not int; put it in quotes",
        "overrides[2]: 'projcet' is not a known key; did you mean 'project'?",
        "overrides[4], override 'a/\\x1b[2J': defaults: 'cpu' is given more than once",
    ]


def test_every_fault_of_a_task_names_it_and_the_field():
    task = {"requests": [*entries(MEM="1", GPU="0.5"), {"name": "CPU"}], "limit": []}
    found = faults(read_task_resources, task, "t")
    assert found[0] == "task 't': 'limit' is not a known key; did you mean 'limits'?"
    assert found[1].startswith("task 't': requests[0].name: 'MEM' is not one of")
    assert found[1].endswith("did you mean 'MEMORY'?")
    assert found[2] == "task 't': requests[gpu]: 500m is not a whole number"
    assert found[3].startswith("task 't': requests[cpu]: '' is not a quantity")


def test_a_misplaced_value_is_not_echoed():
    secret = {"token": "hunter2"}
    found = faults(read_task_policy, {"limits": {"cpu": secret}}, [{"project": secret}, "hunter2"])
    found += faults(read_task_resources, {"requests": [{"name": secret}], "limits": "hunter2"})
    assert len(found) == 5
    assert "hunter2" not in str(found)


def test_input_past_a_limit_is_refused():
    assert faults(read_task_policy, None, itertools.repeat({"project": "a"})) == [
        "overrides: there are more than 100,000"
    ]
    assert faults(read_task_resources, {"limits": entries(CPU="1") * 101}) == [
        "task: limits: has more than 100 items"
    ]
    assert len(faults(read_task_policy, None, [{}] * 100_000)) == 1000


VALID = {
    "config": {"task_resources": {"defaults": {"cpu": 1}, "limits": {"memory": "1Gi"}}},
    "overrides": [{"project": "a", "domain": "x", "workflow": "w", "limits": {"gpu": "1"}}],
    "task": {"requests": entries(CPU="1", GPU="1"), "limits": entries(GPU="1")},
    "keywords": {"cpu": [1, 2], "mem": "1Gi"},
}
LOOP = []
LOOP.append(LOOP)
ODD = [None, True, 0, -1, 3, 1.5, float("nan"), "", "-1", "1e100", "x" * 10**5, b"1", datetime.date.min]
ODD += [10**5000, (), [], {}, [[]], {"cpu": {}}, {None: 1}, LOOP]


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


def use(inputs):
    policy, task = read_task_policy(), TaskResources()
    with contextlib.suppress(InvalidInputError):
        policy = read_task_policy(inputs.get("config"), inputs.get("overrides"))
    with contextlib.suppress(InvalidInputError):
        task = read_task_resources(inputs.get("task"))
    tasks = [task]
    if isinstance(keywords := inputs.get("keywords"), dict) and all(type(key) is str for key in keywords):
        with contextlib.suppress(InvalidInputError):
            tasks.append(TaskResources.of(**keywords))
    for each in tasks:
        assert all(map(str, policy.check_registration(each, "a", "x")))
        assert str(policy.resolve(each, "a", "x", "w")).startswith("cpu request")


@settings(max_examples=500)
@given(st.data())
def test_mutated_input_raises_only_the_librarys_error(data):
    inputs = copy.deepcopy(VALID)
    spots = list(places(inputs))
    parent, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    odd = ODD[data.draw(st.integers(0, len(ODD) - 1))]
    change = data.draw(st.sampled_from(["value", "remove", "key"]))
    if change == "value":
        parent[key] = odd
    else:
        value = parent.pop(key)
        if change == "key" and isinstance(parent, dict) and not isinstance(odd, list | dict):
            parent[odd] = value
    use(inputs)
