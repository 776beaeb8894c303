"""JVM sizes, and a SparkApplication's task groups for YuniKorn."""

import json

from accelsched import gang, manifests
from accelsched.errors import InvalidInputError


def spark_size(case):
    try:
        return {"value": gang.parse_jvm_size(case["text"], case["unit"])}
    except InvalidInputError as error:
        return {"error": error.code}


def spark_yunikorn(case):
    application = case["application"]
    try:
        spec = manifests.for_yunikorn(application).apply(application)["spec"]
    except InvalidInputError as error:
        return {"error": error.code}
    annotation = spec["driver"]["annotations"]["yunikorn.apache.org/task-groups"]
    roles = {
        role: {key: spec[role].get(key) or {} for key in ("annotations", "labels", "schedulerName")}
        for role in ("driver", "executor")
    }
    return {"task_groups": json.loads(annotation), "annotation": annotation, **roles}
