import contextlib
import json
import random

import pytest
import yaml

from accelsched.errors import InvalidInputError
from accelsched.manifests import Document, read_flyte
from accelsched.resources import TaskResources, read_task_policy
from tests.manifests.damage import damaged

SECTION = {"task_resources": {"limits": {"cpu": 64}}}
AMD = {"plugins": {"k8s": {"gpu-resource-name": "amd.com/gpu"}}}
CORE = {"configmap": {"task_resource_defaults": SECTION, "k8s": AMD}}
BINARY = {"configuration": {"inline": SECTION | AMD}}
DATA = {"a.yaml": yaml.safe_dump(SECTION), "b.yaml": yaml.safe_dump(AMD), "other.yaml": "{{ not yaml"}


@pytest.mark.parametrize(
    ("document", "default_cpu"),
    [
        (CORE, "100m"),
        ({"flyte-core": CORE}, "100m"),
        (BINARY, "2"),
        ({"flyte-binary": BINARY}, "2"),
        ({"apiVersion": "v1", "kind": "ConfigMap", "data": DATA}, "2"),
        (SECTION | AMD, "2"),
    ],
)
def test_each_form_is_read_over_its_own_defaults(document, default_cpu):
    policy = read_flyte([document])
    found = policy.platform.limits["cpu"].units, str(policy.platform.defaults["cpu"]), policy.gpu_resource
    assert found == (64, default_cpu, "amd.com/gpu")


def test_later_values_files_win_key_by_key():
    later = {"configmap": {"task_resource_defaults": {"task_resources": {"limits": {"gpu": 8}}}}}
    assert read_flyte([CORE, later]).platform.limits.amounts() == {"cpu": 64000, "memory": 2**30, "gpu": 8}


def test_a_configuration_with_no_section_means_the_built_in_values():
    config = {"server": {"httpPort": 8088}, "domains": [], "storage": {}}
    assert read_task_policy(config) == read_flyte([config]) == read_task_policy()


@pytest.mark.parametrize("config", [{"task_resource": {}}, {"default": {}}, {"cpu": 1}, CORE, BINARY])
def test_a_slip_is_not_taken_for_a_missing_section(config):
    with pytest.raises(InvalidInputError):
        read_task_policy(config)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"project": "a", "limits": {"memory": "4GB"}}, r"f\.yaml: limits\.memory: '4GB'"),
        ({"task_resources": {"limits": {"cpus": 1}}}, r"f\.yaml: task_resources\.limits: 'cpus'"),
        ({"configmap": {"task_resource_default": SECTION}}, "did you mean 'task_resource_defaults'"),
        ({"configuration": SECTION}, "check its indentation"),
        ({"something": 1}, r"f\.yaml: is none of"),
    ],
)
def test_a_fault_names_its_file(data, message):
    with pytest.raises(InvalidInputError, match=message):
        read_flyte([Document(data, "f.yaml")])


def test_memory_has_both_spellings_and_a_bare_number_gets_a_note():
    task = TaskResources.of(memory=512)
    assert task == TaskResources.of(mem=512) == TaskResources({"mem": 512}) == TaskResources({"memory": 512})
    assert "Note: memory 512 is a number of bytes" in str(read_task_policy().resolve(task, "a", "b"))


def test_damaged_files_get_an_answer_or_a_clear_error():
    rng, answered = random.Random(1), 0
    files = [CORE, BINARY, {"kind": "ConfigMap", "data": DATA}, {"project": "a", "limits": {"cpu": "1"}}]
    for _ in range(500):
        with contextlib.suppress(InvalidInputError):
            answered += bool(read_flyte(damaged(json.loads(json.dumps(files)), rng)))
    assert 0 < answered < 500
