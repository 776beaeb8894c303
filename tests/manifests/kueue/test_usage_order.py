import pytest

from accelsched import advice, manifests
from tests.manifests import objects as o

USAGE = {"usageHalfLifeTime": "1h30m"}
HEAVY = {"fairSharing": {"admissionFairSharingStatus": {"consumedResources": {"cpu": "3"}}}}
CLUSTER = [
    *o.queues(admissionScope={"admissionMode": "UsageBasedAdmissionFairSharing"}),
    o.manifest("LocalQueue", "heavy", {"clusterQueue": "cq"}, status=HEAVY),
    o.workload("old", 4, spec={"queueName": "heavy"}, creationTimestamp="2027-01-01T00:00:00Z"),
    o.job("new", 4),
]


@pytest.mark.parametrize(
    ("settings", "complete", "outcome", "place"),
    [
        ([o.configuration(admissionFairSharing=USAGE)], False, "admit", None),
        (
            [o.configuration(admissionFairSharing=USAGE, featureGates={"AdmissionFairSharing": False})],
            False,
            "wait",
            2,
        ),
        ([], True, "wait", 2),
        ([], False, "unknown", None),
    ],
)
def test_the_order_by_usage_needs_kueues_configuration(settings, complete, outcome, place):
    [new] = advice.explain(manifests.read([*CLUSTER, *settings], complete=complete), ["new"])
    assert new.outcome == outcome
    assert outcome != "wait" or new.position == place


def test_a_duration_is_read_as_go_writes_it():
    usage = manifests.read_cluster(
        [o.configuration(admissionFairSharing=USAGE)]
    ).settings.admission_fair_sharing
    assert (usage.half_life, usage.sampling_interval) == (5400, 300)
