"""JVM sizes, a SparkApplication's task groups for YuniKorn, and whether a gang fits its queue."""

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


def queue_fit(case):
    documents = case["documents"]
    job = [each for each in documents if each.get("metadata", {}).get("name") == "train"][-1]
    (fit,) = manifests.check_queue(job, documents)
    if fit.verdict != "never":
        return {"verdict": fit.verdict}
    return {
        "verdict": fit.verdict,
        "limit": {"queue": fit.ceilings[0].queue, "resource": fit.ceilings[0].resource},
    }


def comparable(kind, answer, case):
    is_excused = case.get("may_be_unknown") and answer == {"verdict": "unknown"}
    return answer, answer if is_excused else case["expect"]
