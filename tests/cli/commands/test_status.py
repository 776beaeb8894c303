import pytest

from tests.cli.objects import example, fair_sharing, kueue


def test_json(run):
    result = run("status -f examples/cluster -o json")
    [cohort], (llm, vision) = result.json["cohorts"], result.json["queues"]
    assert (result.code, cohort["name"], cohort["queues"]) == (0, "research", ["llm", "vision"])
    gpus = {
        queue["name"]: (each["reserved"], each["nominal"], each["borrowed"], each["available"])
        for queue in (llm, vision)
        for each in queue["usage"]
        if (each["flavor"], each["resource"]) == ("h100", "nvidia.com/gpu")
    }
    assert gpus == {"llm": ("8", "32", "0", "8"), "vision": ("32", "16", "16", "0")}
    assert [each["key"] for each in result.json["local_queues"]] == ["llm/gpus", "vision/gpus"]


def test_every_queue_is_in_the_tree_with_its_problems(run):
    documents = [
        kueue("Cohort", "team", parentName="org"),
        kueue("Cohort", "a", parentName="b"),
        kueue("Cohort", "b", parentName="a"),
        kueue("ClusterQueue", "inner", cohortName="team"),
        kueue("ClusterQueue", "looped", cohortName="a"),
        kueue("ClusterQueue", "stopped", stopPolicy="Hold"),
    ]
    assert run("status -f -", given=documents).out.splitlines()[1:8] == [
        "cohort org",
        "  cohort team",
        "    queue inner: 0 admitted, 0 pending",
        "queue looped: 0 admitted, 0 pending",
        "  inactive: cohort a of cluster queue looped is in or below a cycle of parentName",
        "queue stopped: 0 admitted, 0 pending",
        "  inactive: cluster queue stopped is stopped by its stopPolicy, Hold",
    ]


def test_an_infinite_share_is_valid_json(run):
    queues = example("cluster/queues.yaml")
    queues[1]["spec"]["fairSharing"] = {"weight": 0}
    line = "status -f examples/cluster/flavors.yaml -f examples/cluster/running.yaml -f -"
    documents = [*queues, fair_sharing()]
    assert run(f"{line} -o json", given=documents).json["queues"][1]["share"]["value"] == "Infinity"
    assert "queue vision: 2 admitted, 0 pending, share infinite" in run(line, given=documents).out


def test_nothing_to_show(run):
    result = run("status -f examples/cluster/flavors.yaml")
    assert (result.code, result.out) == (2, "")
    assert "no ClusterQueue" in result.err


@pytest.mark.parametrize(
    ("resource", "quota", "shown"),
    [
        ("cpu", "2k", "2000"),
        ("cpu", "12500m", "12.5"),
        ("memory", "512Gi", "512Gi"),
        ("memory", "3584Gi", "3.5Ti"),
        ("memory", "1000Gi", "1000Gi"),
        ("memory", "2209715201", "~2.06Gi"),
    ],
)
def test_amounts_are_easy_to_compare(run, resource, quota, shown):
    flavor = {"name": "a", "resources": [{"name": resource, "nominalQuota": quota}]}
    queue = kueue("ClusterQueue", "q", resourceGroups=[{"coveredResources": [resource], "flavors": [flavor]}])
    lines = run("status -f -", given=[kueue("ResourceFlavor", "a"), queue]).out.splitlines()
    assert lines[2].split() == ["a", resource, "0", shown, shown]


@pytest.mark.parametrize(
    ("option", "names"),
    [
        ("--queue llm", ["llm"]),
        ("--in-namespace vision", ["vision"]),
        ("--cohort research", ["llm", "vision"]),
    ],
)
def test_it_can_be_limited(run, option, names):
    assert [
        each["name"] for each in run(f"status -f examples/cluster -o json {option}").json["queues"]
    ] == names
    assert run(f"status -f examples/cluster {option}").out.count("\n  queue ") == len(names)
