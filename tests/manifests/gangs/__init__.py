"""Small jobs for the tests of gang schedulers."""

import pytest

from accelsched.errors import InvalidInputError

TASK_GROUPS = "yunikorn.apache.org/task-groups"
GROUP_NAME = "yunikorn.apache.org/task-group-name"


def manifest(version, kind, spec, **metadata):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "a", **metadata}, "spec": spec}


def spark(**spec):
    return manifest("sparkoperator.k8s.io/v1beta2", "SparkApplication", spec)


def template(labels=None, **spec):
    containers = [{"name": "main", "resources": {"limits": {"cpu": 2}}}]
    return {"metadata": {"labels": labels}, "spec": {"containers": containers, **spec}}


def batch_job(count=4, labels=None, **spec):
    return manifest("batch/v1", "Job", {"parallelism": count, "template": template(labels, **spec)})


def refusal(function, *args, **kwargs):
    with pytest.raises(InvalidInputError) as caught:
        function(*args, **kwargs)
    return caught.value
