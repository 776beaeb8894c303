import shlex

import pytest
import yaml

from tests.conformance import CASES, read_cases
from tests.manifests.gangs import TASK_GROUPS, batch_job, manifest, spark, template

SECRET = "hunter2"
TARGETS = ("yunikorn", "volcano", "coscheduling")


def test_a_pod_group_is_the_only_object_in_the_text(run):
    result = run("gang -f - --for volcano --queue ml -n team", given=[batch_job(), spark()])
    job, application = yaml.safe_load_all(result.out)
    assert job["metadata"] == {"name": "a-pg", "namespace": "team"}
    assert (job["spec"]["minMember"], job["spec"]["queue"], application["spec"]["minMember"]) == (4, "ml", 1)


def test_with_no_scheduler_it_shows_the_sizes_that_a_plan_reserves(run):
    [sizes] = run("gang -f examples/gang/etl.yaml -o json").json["sizes"]
    [plan] = run("gang -f examples/gang/etl.yaml --for volcano -o json").json["gangs"]
    assert sizes["total"] == plan["pod_group"]["spec"]["minResources"]
    assert [(each["count"], each["requests"]["memory"]) for each in sizes["groups"]] == [
        (1, "2867Mi"),
        (4, "12492Mi"),
    ]
    assert len(run("gang -f examples/gang -o json").json["sizes"]) == 2  # Queues may lie beside the jobs.
    text = run("gang -- --num-executors 3 --executor-memory 4g job.py").out
    assert ["spark-executor", "3", "1", "5734Mi"] in map(str.split, text.splitlines())


def test_a_job_with_no_queue_is_told_which_placement_rule_needs_one(run):
    result = run("gang -f examples/gang/etl.yaml -f examples/gang/queues.yaml --for yunikorn")
    assert "names no queue, which placement rule 'provided' needs" in result.out


def test_text_json_and_patch_agree(run):
    job = spark(driver={}, batchScheduler="yunikorn")
    text = yaml.safe_load(run("gang -f - --for yunikorn", given=[job]).out)
    (gang,) = run("gang -f - --for yunikorn -o json", given=[job]).json["gangs"]
    assert text["spec.driver"]["annotations"] == gang["pods"][0]["annotations"]
    assert TASK_GROUPS in text["spec.driver"]["annotations"]
    assert run("gang -f - --for yunikorn -o patch", given=[job]).json == gang["patch"]
    assert gang["patch"][-1] == {"op": "remove", "path": "/spec/batchScheduler"}


@pytest.mark.parametrize("output", ["text", "json", "patch"])
@pytest.mark.parametrize("target", TARGETS)
def test_no_secret_is_printed(run, target, output):
    env = [{"name": "TOKEN", "value": SECRET}]
    role = {"env": env, "annotations": {"token": SECRET}, "sidecars": [{"name": "s", "env": env}]}
    job = spark(driver=role, sparkConf={"spark.hadoop.fs.s3a.secret.key": SECRET}, arguments=[SECRET])
    result = run(f"gang -f - --for {target} -o {output}", given=[job])
    assert result.code == 0
    assert SECRET not in result.out + result.err


def test_a_name_means_the_same_job_as_it_does_to_explain(run):
    jobs = [batch_job() | {"metadata": {"name": "a", "namespace": each}} for each in ("p", "q")]
    for command in ("gang --for volcano", "explain"):
        result = run(f"{command} a -f -", given=jobs)
        assert (result.code, "could be p/a or q/a" in result.err) == (2, True)
    (gang,) = run("gang a -n q -f - --for volcano -o json", given=jobs).json["gangs"]
    assert gang["job"] == "q/a"


def test_names_stay_text(run):
    job = batch_job() | {"metadata": {"name": "a\x1b[2J\nkind: Pod"}}
    result = run("gang -f - --for volcano --name b", given=[job])
    assert "\x1b" not in result.out
    assert "\nkind: Pod\n" not in result.out
    assert yaml.safe_load(result.out)["kind"] == "PodGroup"


def test_check(run):
    result = run("gang -f examples/gang --check -o json")
    (checked,) = result.json["checks"]
    assert result.code == 1
    assert [(each["resource"], each["short"]) for each in checked["findings"]] == [
        ("memory", "819Mi"),
        ("nvidia.com/gpu", "1"),
    ]


def test_a_clean_check_exits_with_zero(run):
    job = batch_job(1)
    pod = run("gang -f - --for yunikorn -o json", given=[job]).json["gangs"][0]["pods"][0]
    job["spec"]["template"]["metadata"] = {key: pod[key] for key in ("labels", "annotations")}
    assert run("gang -f - --check", given=[job])[:2] == (0, "Job default/a: the task groups match the pods\n")


def test_the_pods_of_a_job_are_not_jobs(run):
    owner = [{"kind": "Job", "name": "a", "controller": True}]
    pod = manifest("v1", "Pod", template()["spec"], name="a-1", ownerReferences=owner)
    assert len(run("gang -f - --for volcano -o json", given=[batch_job(), pod]).json["gangs"]) == 1


@pytest.mark.parametrize(
    ("line", "jobs", "message"),
    [
        ("--queue ml", [spark()], "give --for"),
        ("-o patch", [spark()], "give --for"),
        ("--check", [spark()], "nothing to check"),
        ("--check --for coscheduling", [spark()], "--check is for YuniKorn and Volcano"),
        ("--for volcano --timeout 5", [spark()], "--timeout has no meaning with --for volcano"),
        ("--for volcano b", [spark()], "there is no job 'b'"),
        ("--for volcano", [manifest("v1", "ConfigMap", None)], "has no job"),
        ("--for volcano --name x", [spark(), batch_job()], "are for one job"),
        ("--for coscheduling", [spark(), batch_job()], "would share one PodGroup"),
        (
            "--for yunikorn",
            [spark(driver={"memory": "2Gi"})],
            "<stdin>:1: SparkApplication a: spec.driver.memory",
        ),
    ],
)
def test_refusals(run, line, jobs, message):
    result = run(f"gang -f - {line}", given=jobs)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_spark_application_can_be_explained(run):
    def outcome(memory):
        job = spark(executor={"instances": 2, "memory": memory})
        job["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "a"}
        quota = {"name": "a", "resources": [{"name": "memory", "nominalQuota": "5Gi"}]}
        groups = [{"coveredResources": ["memory"], "flavors": [quota]}]
        specs = {
            "ResourceFlavor": {},
            "ClusterQueue": {"namespaceSelector": {}, "resourceGroups": groups},
            "LocalQueue": {"clusterQueue": "a"},
        }
        cluster = [manifest("kueue.x-k8s.io/v1beta2", kind, spec) for kind, spec in specs.items()]
        return run("explain -f - -o json", given=[*cluster, job]).outcomes["default/a"]

    assert (outcome("2g"), outcome("2049m")) == ("admit", "never")


@pytest.mark.parametrize("before", ["", "--", "spark-submit", "-- /opt/spark/bin/spark-submit"])
def test_spark_submits_arguments_give_options_that_a_shell_reads_back(run, before):
    line = f"gang --for yunikorn --queue root.a {before} --num-executors 3 job.py"
    words = shlex.split(run(line).out.replace("\\\n", ""), comments=True)
    conf = run(line.replace("gang", "gang -o json")).json["gangs"][0]["conf"]
    assert words == [word for key, value in conf.items() for word in ("--conf", f"{key}={value}")]
    assert '"minMember":3' in conf["spark.kubernetes.driver.annotation.yunikorn.apache.org/task-groups"]


@pytest.mark.parametrize(
    ("case", "code"),
    [
        ("volcano-job-all-replicas", 1),
        ("volcano-job-task-minimum", 0),
        ("volcano-exactly-capability", 0),
        ("volcano-min-resources-too-large", 1),
        ("yunikorn-maxapplications-reached", 1),
        ("yunikorn-exactly-max", 0),
    ],
)
def test_a_check_holds_each_gang_against_its_queue_once(run, case, code):
    (found,) = (each for each in read_cases(CASES / "gang/queue_fit.jsonl.gz") if each["id"] == case)
    answer = run("gang --check -f - -o json", given=found["input"]["documents"])
    assert (answer.code, [len(each["queues"]) for each in answer.json["checks"]]) == (code, [1])


@pytest.mark.parametrize(
    ("line", "phase", "has_queue", "cause"),
    [
        ("--for volcano", "", True, "is a gang already"),
        ("--check", "", False, "add the Queues"),
        ("--check", "Running", True, "is pending"),
    ],
)
def test_a_volcano_job_that_gets_no_answer_is_told_why(run, line, phase, has_queue, cause):
    spec = {"tasks": [{"name": "w", "replicas": 1, "template": template()}]}
    job = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "j"}, "spec": spec}
    queue = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": "default"}}
    result = run(
        f"gang -f - {line}", given=[job | {"status": {"state": {"phase": phase}}}, *[queue] * has_queue]
    )
    assert result.code == 2
    assert cause in result.err
