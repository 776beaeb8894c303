"""When a running Kueue evicted a workload, and what it recorded then. It acts up to two seconds late."""

from datetime import datetime

import pytest

from accelsched import manifests, quota
from tests.live import cases


def seconds(text):
    return text and datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize("case", cases("deadlines"), ids=lambda case: case["id"])
def test_the_deadline_is_kueues(case):
    cluster, expect = manifests.read_cluster(case["input"]["cluster"]), case["expect"]
    [held] = cluster.running.values()
    found = quota.deadline(held, cluster.settings)
    if expect["evicted"] is None:
        assert found is None or found.at > seconds(case["input"]["until"])
        return
    timers = found.workload.timers
    assert 0 <= seconds(expect["evicted"]) - found.at <= 2
    assert (found.reason, found.cause) == (expect["reason"], expect["cause"])
    assert (found.workload.active, timers.requeues or None) == (expect["active"], expect["count"])
    assert timers.requeue_at == pytest.approx(seconds(expect["requeueAt"]), abs=2)
    assert timers.used == pytest.approx(expect.get("accumulated", timers.used), abs=2)
