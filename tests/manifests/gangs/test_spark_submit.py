import shlex

import pytest

from accelsched import gang, manifests
from accelsched.errors import InvalidInputError

FILES = {
    "defaults.conf": "# spark.executor.cores 9 \\\r\nspark.executor.cores\t2\r\n"
    "spark.executor.memory = \\\n  4g\nspark.executor.instances: 7\n\n",
    "pod.yaml": "spec:\n  containers:\n  - {name: log, resources: {requests: {cpu: 3}}}\n  - {name: own}\n",
}


def pods(line):
    return manifests.read_gang(manifests.read_spark_submit(shlex.split(line), FILES.__getitem__))


def test_options_win_over_conf_and_conf_over_the_properties_file():
    line = "--num-executors=3 -c spark.executor.instances=5 --conf spark.executor.cores=4 "
    found = pods(f"{line} --properties-file defaults.conf --verbose job.py --num-executors 99")
    conf = {"spark.executor.instances": 3, "spark.executor.cores": 4, "spark.executor.memory": "4g"}
    assert found.total() == gang.spark_gang(conf, "job.py").total()
    assert pods("--properties-file defaults.conf job.jar").total()["cpu"].units == 15


@pytest.mark.parametrize(("line", "count"), [("", 2), ("-c spark.dynamicAllocation.enabled=true", 0)])
def test_the_default_number_of_executors_is_sparks(line, count):
    assert pods(f"{line} job.jar").groups[1].count == count


@pytest.mark.parametrize(("named", "cpu"), [("own", 4), ("", 1)])
def test_a_pod_template_file_counts(named, cpu):
    key = "spark.kubernetes.driver.podTemplate"
    chosen = f"-c {key}ContainerName={named}" * bool(named)
    assert pods(f"-c {key}File=file://pod.yaml {chosen} job.jar").groups[0].pod.requests["cpu"].units == cpu


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--master k8s://k job.py", "add --deploy-mode cluster"),
        ("--deploy-mode client job.py", "'client' is not cluster"),
        ("--master yarn job.py", "must start with k8s://"),
        ("--executor-memry 4g job.py", "did you mean '--executor-memory'"),
        ("--executor-memory 4Gi job.py", "spark.executor.memory: '4Gi' is not a JVM size"),
        ("--conf secret job.py", "--conf: needs a setting and its value"),
        ("--conf", "--conf: needs a value"),
        ("--verbose", "give the application's file"),
    ],
)
def test_bad_arguments_are_refused(line, message):
    with pytest.raises(InvalidInputError, match=message):
        pods(line)


def test_the_settings_of_a_plan_pass_the_check():
    words = ["--num-executors", "3", "job.py"]
    conf = manifests.for_yunikorn(manifests.read_spark_submit(words), queue="root.a").spark_conf()
    marked = manifests.read_spark_submit([*(f"--conf={key}={value}" for key, value in conf.items()), *words])
    assert manifests.check_task_groups(marked) == ()


def test_spark_gang_refuses_client_mode():
    with pytest.raises(InvalidInputError, match=r"spark\.submit\.deployMode"):
        gang.spark_gang({"spark.submit.deployMode": "client"})
