"""Whether every recorded case gets the same answer from a dump of its cluster, with a secret planted in it.

python -m tests.manifests.dump.same_answers

The tests run a part of this.
"""

import copy
import json
import sys

from accelsched.manifests._internal import mappings
from tests import live
from tests.manifests.dump.in_memory import dumped

SECRET = "hunter2"
FILES = ("submit", "rest", "kinds", "claims", "usage_order", "pods_ready", "checks")


def with_secrets(objects):
    """A copy with a secret wherever people put them."""
    objects = copy.deepcopy(objects)
    for each in objects:
        each["metadata"]["managedFields"] = [{"manager": SECRET}]
        for path, found in list(mappings(each, "")):
            if path.endswith(".metadata") and (path == ".metadata" or found.get("annotations")):
                found["annotations"] = {**(found.get("annotations") or {}), "example.com/token": SECRET}
            if path.endswith(("ontainers[0]", ".driver", ".trainer")):
                env = [{"name": name, "value": SECRET} for name in ("TOKEN", SECRET)]
                found |= {"env": env, "args": [SECRET], "command": [SECRET], "workingDir": SECRET}
            if path.endswith(".headGroupSpec"):
                found["rayStartParams"] = {"redis-password": SECRET}
            if found.get("type") in ("Finished", "Failed", "Complete") and "status" in found:
                found["message"] = SECRET
        if each["kind"] == "SparkApplication":
            each["spec"].setdefault("sparkConf", {})["spark.hadoop.fs.s3a.secret.key"] = SECRET
        if each["kind"] == "RayJob":
            each["spec"] |= {"entrypoint": SECRET, "runtimeEnvYAML": SECRET}
    return objects


def _answer(found):
    """The decisions in any order, without Kueue's message, which a dump may leave out."""
    if isinstance(found, dict):
        return {name: _answer(each) for name, each in found.items()}
    if not isinstance(found, list):
        return found
    parts = ("workload", "kind", "outcome", "assignment", "victims", "cause")
    return sorted(json.dumps([each.get(part) for part in parts], sort_keys=True) for each in found)


def difference(case):
    """Both answers if they differ; else None."""
    items = dumped(with_secrets(case["input"]["cluster"]))
    assert SECRET not in json.dumps(items), case["id"]
    whole = _answer(live.decisions(case, "--complete"))
    trimmed = _answer(live.decisions(case | {"input": case["input"] | {"cluster": items}}))
    return None if whole == trimmed else (whole, trimmed)


if __name__ == "__main__":
    cases = [case for name in sys.argv[1:] or FILES for case in live.cases(name)]
    different = [(case["id"], found) for case in cases if (found := difference(case))]
    for name, (whole, trimmed) in different:
        print(f"{name}\n  whole:  {whole}\n  dumped: {trimmed}")
    print(f"{len(cases) - len(different)} of {len(cases)} get the same answer")
    sys.exit(bool(different))
