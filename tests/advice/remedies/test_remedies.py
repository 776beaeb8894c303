import gzip
import json
from pathlib import Path

import attrs
import pytest

from accelsched import advice, quota
from accelsched.gang import (
    Affinity,
    Gang,
    LabelSelector,
    Node,
    NodeTerm,
    PodShape,
    Requirement,
    Taint,
    TaskGroup,
    Topology,
    TopologyRequest,
)
from accelsched.quota import Cluster, ClusterQueue, Flavor, LocalQueue, Quota, Workload
from tests.conformance.quota import read

NAME = "kubernetes.io/metadata.name"


def offered(cluster, job, **options):
    """Each remedy's text and outcome, once it has been seen to work."""
    found = advice.remedies(cluster, job, **options)
    for each in found:
        assert quota.predict(*each.apply(cluster, job)) == each.decision
    return {str(each): type(each.decision).__name__ for each in found}


def running(cluster, *jobs):
    for job in jobs:
        cluster = cluster.reserve(job, quota.decide(cluster, job).assignment)
    return cluster


NOMINAL = "raise the nominal quota of cluster queue a on std:"
SURPRISES = {
    "lending-limit-caps-a-borrower": (
        "b has a lending limit of 1",
        "raise the lending limit of cluster queue b on std: cpu from 1 to 2",
    ),
    "quota-cut-evicts-nothing": (
        "nominal quota of 1 and no cohort to borrow from. In use: a 3",
        f"{NOMINAL} cpu from 1 to 4",
    ),
    "no-namespace-selector-admits-nobody": (
        "has no namespaceSelector",
        f"set the namespaceSelector of cluster queue a to {NAME} In ml",
    ),
    "uncovered-ephemeral-storage": (
        "ephemeral-storage, which cluster queue a does not cover",
        f"add ephemeral-storage to the covered resources of cluster queue a, "
        f"and {NOMINAL} ephemeral-storage from 0 to 1Gi",
    ),
    "guarantee-does-not-preempt-while-borrowing": (
        "no policy can take from a queue that is not borrowing",
        f"{NOMINAL} cpu from 0 to 1",
    ),
}


def pending_surprises():
    with gzip.open(Path(__file__).parents[2] / "conformance/cases/quota/surprises.jsonl.gz") as lines:
        cases = [json.loads(line) for line in lines]
    return [pytest.param(each, id=each["id"]) for each in cases if each["expect"]["outcome"] == "pending"]


@pytest.mark.parametrize("case", pending_surprises())
def test_a_surprise_shows_its_mistake(case):
    reason, remedy = SURPRISES[case["id"]]
    cluster = read(case["input"])
    [job] = cluster.waiting.values()
    assert reason in " ".join(map(str, quota.predict(cluster, job).reasons))
    assert offered(cluster, job)[remedy] in ("Admit", "Preempt")


def test_every_short_resource_is_raised_and_no_other():
    cluster = Cluster([ClusterQueue("a", {"std": {"gpu": 8, "cpu": 4, "memory": "64G", "pods": 99}})])
    assert offered(cluster, Workload("j", {"gpu": 9, "cpu": "4500m", "memory": "80G"}, "a")) == {
        f"{NOMINAL} gpu from 8 to 9, cpu from 4 to 4500m, memory from 64G to 80G": "Admit"
    }


def test_limits_at_two_levels_and_two_lenders():
    queues = [
        ClusterQueue("a", {"std": {"gpu": Quota(1, borrowing_limit=1)}}, cohort="lab"),
        ClusterQueue("b", {"std": {"gpu": 9}}, cohort="org"),
    ]
    lab = quota.Cohort("lab", {"std": {"gpu": Quota(0, borrowing_limit=2)}}, parent="org")
    assert (
        "raise the borrowing limit of cluster queue a on std: gpu from 1 to 4, and "
        "raise the borrowing limit of cohort lab on std: gpu from 2 to 4"
    ) in offered(Cluster(queues, cohorts=[lab]), Workload("j", {"gpu": 5}, "a"))
    queues = [ClusterQueue(name, {"std": {"gpu": Quota(3, lending_limit=0)}}, cohort="org") for name in "abc"]
    assert (
        "raise the lending limit of cluster queue b on std: gpu from 0 to 3, and "
        "raise the lending limit of cluster queue c on std: gpu from 0 to 1"
    ) in offered(Cluster(queues), Workload("j", {"gpu": 7}, "a"))


def test_those_ahead_go_first():
    cluster = Cluster([ClusterQueue("a", {"std": {"gpu": 8}}, strategy="StrictFIFO")])
    cluster = running(cluster, Workload("r", {"gpu": 4}, "a")).submit(Workload("big", {"gpu": 7}, "a"))
    assert offered(
        cluster, Workload("j", {"gpu": 1}, "a"), priority_classes={"same": 0, "up": 1, "top": 2}
    ) == {
        "give it priority class up (1)": "Admit",
        "wait for r to finish": "Admit",
        f"{NOMINAL} gpu from 8 to 12": "Admit",
    }


def test_mistakes_of_two_groups_are_mended_together():
    flavor = Flavor("std", node_labels={"pool": "a"}, node_taints=[Taint("gpu")])
    cluster = Cluster([ClusterQueue("a", {"std": {"gpu": 8}})], flavors=[flavor])
    picky = PodShape({"gpu": 1}, affinity=Affinity([NodeTerm([Requirement("pool", "In", "b")])]))
    job = Workload("j", Gang([TaskGroup("x", 1, {"gpu": 1}), TaskGroup("y", 1, picky)]), "a")
    text = (
        "let x tolerate the taint gpu:NoSchedule, and stop y selecting nodes by pool, "
        "and let y tolerate the taint gpu:NoSchedule"
    )
    assert offered(cluster, job) == {text: "Admit"}
    assert advice.remedies(cluster, job)[0].apply(cluster, job)[1].gang.groups[1].pod.affinity == Affinity()
    small = cluster.replace(ClusterQueue("a", {"std": {"gpu": 1}}))
    assert offered(small, job) == {f"{text}, and {NOMINAL} gpu from 1 to 2": "Admit"}


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (
            LabelSelector({NAME: "web"}),
            [f"set the namespaceSelector of cluster queue a to {NAME} In web, ml"],
        ),
        (LabelSelector({"team": "ai"}), ["label namespace ml with team=ai"]),
        (LabelSelector({}, [Requirement(NAME, "NotIn", "ml")]), []),
    ],
)
def test_namespace_selectors(selector, expected):
    cluster = Cluster(
        [ClusterQueue("a", {"std": {"gpu": 8}}, namespace_selector=selector)],
        local_queues=[LocalQueue("q", "a", namespace="ml")],
        namespaces=[quota.Namespace("ml")],
    )
    assert list(offered(cluster, Workload("j", {"gpu": 1}, "q", namespace="ml"))) == expected


def test_a_mistyped_stopped_or_inactive_way_in():
    local = [
        LocalQueue("gpus", "a"),
        LocalQueue("old", "a", stop_policy="Hold"),
        LocalQueue("x", "a", namespace="b"),
    ]
    cluster = Cluster([ClusterQueue("a", {"std": {"gpu": 8}})], local_queues=local)
    job = Workload("j", {"gpu": 8}, "gpu", namespace="default")
    assert offered(cluster, job) == {"submit it to local queue gpus": "Admit"}
    assert offered(running(cluster, Workload("r", {"gpu": 1}, "a")), job) == {
        "submit it to local queue gpus": "Wait"
    }
    assert offered(cluster, attrs.evolve(job, queue="old", active=False)) == {
        "activate it, and set the stopPolicy of local queue default/old to None": "Admit"
    }


def test_a_tpu_slice_is_not_cut_and_a_jobset_loses_whole_jobs():
    cluster = Cluster([ClusterQueue("a", {"std": {"google.com/tpu": 7, "gpu": 7}})])
    assert list(offered(cluster, Workload("j", Gang.of({"google.com/tpu": 4}, 2), "a"))) == [
        f"{NOMINAL} google.com/tpu from 7 to 8"
    ]
    jobs = TaskGroup("main", 12, {"gpu": 1}, topology=TopologyRequest(sub_group_count=4))
    assert "cut main from 12 pods to 6" in offered(cluster, Workload("j", Gang([jobs]), "a"))


def test_a_tpu_job_keeps_its_topology_selector():
    key = "cloud.google.com/gke-tpu-topology"
    cluster = Cluster(
        [ClusterQueue("a", {"std": {"google.com/tpu": 8}})], flavors=[Flavor("std", node_labels={key: "2x4"})]
    )
    pod = PodShape({"google.com/tpu": 4}, node_selector={key: "2x2"})
    assert offered(cluster, Workload("j", Gang.of(pod), "a")) == {}


def racks(nodes):
    return Cluster(
        [ClusterQueue("a", {"std": {"gpu": 40}})],
        flavors=[Flavor("std", node_labels={"pool": "a"}, topology="racks")],
        topologies=[Topology("racks", ["rack", "host"])],
        nodes=[
            Node(f"n{i}", {"gpu": 8, "pods": 9}, labels={"pool": "a", "rack": f"r{i // 3}", "host": f"n{i}"})
            for i in range(nodes)
        ],
    )


def in_a_rack(name, count):
    return Workload(
        name, Gang([TaskGroup("main", count, {"gpu": 8}, topology=TopologyRequest(required="rack"))]), "a"
    )


def test_room_on_nodes():
    cluster = running(racks(6), in_a_rack("two", 2), in_a_rack("more", 2))
    cluster = cluster.replace(ClusterQueue("a", {"std": {"gpu": 99}}))
    assert offered(cluster, in_a_rack("j", 2)) == {
        "cut main from 2 pods to 1": "Admit",
        "let main prefer one rack rather than require it": "Admit",
        "wait for two to finish": "Admit",
    }


def test_without_nodes_a_remedy_is_on_quota_alone():
    assert offered(racks(0), in_a_rack("j", 6)) == {
        "cut main from 6 pods to 5": "Unknown",
        f"{NOMINAL} gpu from 40 to 48": "Unknown",
    }


def test_no_remedy_rests_on_what_is_not_modelled():
    cluster = running(Cluster([ClusterQueue("a", {"std": {"gpu": 8}})]), Workload("r", {"gpu": 8}, "a"))
    cluster = cluster.submit(Workload("odd", {"gpu": 8}, "a", unmodelled="resource claims"))
    assert offered(cluster, Workload("j", {"gpu": 8}, "a")) == {f"{NOMINAL} gpu from 8 to 24": "Admit"}
