"""From a SparkApplication to its task groups."""

import contextlib
import copy
import io
import json
import tempfile
from functools import partial
from pathlib import Path

from accelsched import gang, manifests
from accelsched.cli import main as command
from accelsched.errors import InvalidInputError
from tests.benchmarks._timing import best_of, yardstick
from tests.conformance import CASES, read_cases


def typical(index):
    """Each has its own name and sizes, so that nothing is answered from a cache."""
    role = {
        "cores": 4,
        "memory": f"{4096 + index}m",
        "labels": {"team": "data", "version": "4.0.0"},
        "serviceAccount": "spark",
        "nodeSelector": {"pool": "batch"},
        "tolerations": [{"key": "batch", "operator": "Exists", "effect": "NoSchedule"}],
    }
    return {
        "apiVersion": "sparkoperator.k8s.io/v1beta2",
        "kind": "SparkApplication",
        "metadata": {"name": f"etl-{index}", "namespace": "data"},
        "spec": {
            "mainApplicationFile": "local:///opt/etl.py",
            "sparkConf": {f"spark.sql.setting{n}": "true" for n in range(10)},
            "batchSchedulerOptions": {"queue": "root.data"},
            "driver": copy.deepcopy(role),
            "executor": role | {"instances": 20},
        },
    }


def each_of(work, items):
    for item in items:
        with contextlib.suppress(InvalidInputError):
            work(item)


def report(title, work, items):
    print(f"{title:44}{best_of(lambda: each_of(work, items)) / len(items) * 1e6:8.0f} us each")


def through_the_command(count):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        path = Path(folder, "applications.json")
        path.write_text(json.dumps([typical(index) for index in range(count)]))
        return best_of(lambda: command(["gang", "-f", str(path), "--for", "yunikorn"]), 1)


def main():
    print(f"{'yardstick':44}{yardstick():8.2f} s")
    applications = [typical(index) for index in range(300)]
    cases = [case["input"]["application"] for case in read_cases(CASES / "gang/spark_yunikorn.jsonl.gz")]
    applied = [manifests.for_yunikorn(each).apply(each) for each in applications]
    report("manifest to annotation, typical", manifests.for_yunikorn, applications)
    report("manifest to annotation, recorded cases", manifests.for_yunikorn, cases)
    report("manifest to new manifest", lambda each: manifests.for_yunikorn(each).apply(each), applications)
    report("manifest to Volcano PodGroup", manifests.for_volcano, applications)
    report("check an annotation", manifests.check_task_groups, applied)
    settings = [{"spark.executor.memory": f"{4096 + index}m"} for index in range(300)]
    report("settings to gang", partial(gang.spark_gang, main_file="etl.py"), settings)
    for count in (200, 2000):
        print(f"{f'accelsched gang, {count} applications':44}{through_the_command(count):8.2f} s")


if __name__ == "__main__":
    main()
