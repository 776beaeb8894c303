import subprocess
import sys

from tests.cli.objects import EXAMPLES, example, job, waiting

PIPED = "explain -f examples/cluster -f -"
HINT = "name it, or give --remedies"


def sought(result):
    return [each["remedies"] is not None for each in result.json["decisions"]]


def test_json_has_remedies_as_data_and_as_text(run):
    [decision] = run(f"{PIPED} -o json", given=[job("pretrain")]).json["decisions"]
    now, _, raised = decision["remedies"]
    assert (now["actor"], now["changes"][0]["type"], now["changes"][0]["count"]) == ("owner", "Shrink", 3)
    assert now["decision"]["victims"][0]["workload"] == "vision/sweep"
    assert raised["changes"][0]["to"] == {"nvidia.com/gpu": "72"}
    assert raised["message"] in run(PIPED, given=[job("pretrain")]).out


def test_many_jobs_get_remedies_only_on_request(run):
    many = [waiting(f"w{index}", "") for index in range(11)]
    assert sought(run(f"{PIPED} -o json", given=many)) == [False] * 11
    assert sought(run(f"{PIPED} -o json", given=many[:10])) == [True] * 10
    assert sought(run(f"{PIPED} -o json --remedies", given=many)) == [True] * 11
    assert sought(run(f"{PIPED} -o json w3", given=many)) == [True]
    assert sought(run(f"{PIPED} -o json w3 --no-remedies", given=many)) == [False]
    assert HINT in run(PIPED, given=many).out
    assert HINT not in run(PIPED, given=many[:10]).out + run(f"{PIPED} --no-remedies", given=many).out


def test_together_the_other_new_jobs_count(run):
    jobs = [job("evaluate") for _ in range(3)]
    for index, each in enumerate(jobs):
        each["metadata"]["name"] += str(index)
    assert (
        "from 16 to 24 (nominalQuota). It then gets quota now"
        in run(f"{PIPED} --together -v", given=jobs).out
    )


def test_priority_classes_come_from_the_input(run):
    queues = example("cluster/queues.yaml")
    for each in queues:
        if each["kind"] == "ClusterQueue":
            each["spec"]["preemption"] = {"withinClusterQueue": "LowerPriority"}
    line = "explain -f examples/cluster/flavors.yaml -f examples/cluster/running.yaml -f - segment"
    pods = {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": "pods"},
        "value": 5,
    }
    documents = [*queues, job("segment")]
    assert "priority class" not in run(line, given=documents).out
    said = 'pods (5) (spec.template.spec.priorityClassName: "pods"). It then preempts vision/'
    assert said in run(line, given=[*documents, pods]).out
    both = [*documents, pods, *example("cluster/priorities.yaml")]
    assert "priority class high (1000)" in run(line, given=both).out


def test_a_job_that_gets_in_loads_no_search():
    program = "import sys; from accelsched.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    line = [sys.executable, "-c", program, "explain", "-f", EXAMPLES / "cluster", "-f", EXAMPLES / "jobs"]
    assert "advice._remedies" not in subprocess.check_output([*line, "finetune"], text=True)
    assert "advice._remedies" in subprocess.check_output([*line, "segment"], text=True)
