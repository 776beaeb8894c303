"""The strategies make valid values, reach the states that matter, and shrink to plain ones."""

import importlib
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random

import attrs
import pytest
import yaml
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from accelsched import _hypothesis_plugin, gang, manifests, partitions, quota, strategies
from accelsched.errors import InvalidInputError
from accelsched.resources import Quantity

SEARCH = settings(max_examples=1000, phases=[Phase.generate])
SHRINK = settings(SEARCH, phases=[Phase.generate, Phase.shrink])


def reach(strategy, condition, how=SEARCH):
    return find(strategy, condition, settings=how, random=Random(0))


def reach_each(sets, *wanted):
    """One search for them all, which costs no more than that for the rarest."""
    missing = set(wanted)

    def is_last(found):
        missing.difference_update(found)
        return not missing

    reach(sets, is_last)


def borrows(cluster):
    return any(each.borrows for each in cluster.status().queues.values())


def is_over_committed(cluster):
    return any(
        row.reserved > row.potential for each in cluster.status().queues.values() for row in each.usage
    )


def victim_reasons(cluster):
    steps = quota.settle(cluster).steps
    return {victim.reason for step in steps for victim in getattr(step.decision, "victims", ())}


def outcomes(values, inputs, judge):
    return values.flatmap(lambda value: inputs(value).map(lambda each: judge(value, each)))


def test_clusters_often_borrow_preempt_and_are_over_committed():
    seen = Counter()

    @settings(max_examples=80, derandomize=True)
    @given(strategies.clusters(allow_overcommit=True))
    def count(cluster):
        seen.update(borrow=borrows(cluster), preempt=bool(victim_reasons(cluster)))
        seen.update(over=is_over_committed(cluster), all=1)

    count()
    assert seen["borrow"] > 0.3 * seen["all"]
    assert seen["preempt"] > 0.1 * seen["all"]
    assert seen["over"] > 0.2 * seen["all"]


def test_every_kind_of_preemption_is_reached():
    reasons = "InClusterQueue", "InCohortReclamation", "InCohortReclaimWhileBorrowing", "InCohortFairSharing"
    reach_each(strategies.clusters().map(victim_reasons), *reasons)


def test_every_decision_is_reached():
    decisions = outcomes(strategies.clusters(), strategies.workloads, quota.decide)
    reach_each(decisions.map(lambda each: {type(each)}), quota.Admit, quota.Preempt, quota.Wait, quota.Never)


def test_nodes_run_out_before_quota():
    clusters = strategies.clusters(strategies.cohort_trees(topology=True))
    decisions = outcomes(clusters, strategies.workloads, quota.decide)
    reach(decisions, lambda each: isinstance(each, quota.Wait) and isinstance(each.reasons[0], quota.NoRoom))


@pytest.mark.parametrize("kind", [gang.Placed, gang.Unplaced])
def test_gangs_are_placed_and_not(kind):
    reach(outcomes(strategies.node_trees(), strategies.gangs, gang.place), lambda each: type(each) is kind)


def test_slurm_jobs_are_routed_and_refused():
    routings = outcomes(strategies.catalogs(), strategies.slurm_jobs, partitions.route)
    codes = routings.map(lambda each: {each.outcome, *(one.code for one in each.refusals.values())})
    reach_each(codes, "valid", "cpus", "cpus-floor", "memory", "time-limit", "gpu-count", "account")


@pytest.mark.parametrize("condition", [borrows, is_over_committed])
def test_a_cluster_shrinks_to_a_few_parts(condition):
    cluster = reach(strategies.clusters(allow_overcommit=True), condition, SHRINK)
    assert len(cluster.queues) <= 2
    assert len(cluster.running) <= 5
    assert not cluster.waiting


def test_a_real_configuration_is_filled_through_its_local_queues():
    paths = sorted(Path(__file__).parents[2].glob("examples/cluster/*.yaml"))
    base = manifests.read_cluster(each for path in paths for each in yaml.safe_load_all(path.read_bytes()))
    empty = base.cancel(*base.running, *base.waiting)
    found = reach(strategies.clusters(empty), borrows)
    assert {each.workload.namespace for each in found.running.values()} <= {"llm", "vision"}
    reach(strategies.clusters(found), lambda each: len(each.running) > len(found.running))


def test_a_tainted_flavor_is_used():
    flavor = quota.Flavor("spot", node_taints=[gang.Taint("spot", effect="NoSchedule")])
    base = quota.Cluster([quota.ClusterQueue("a", {"spot": {"cpu": 4}})], flavors=[flavor])
    reach(strategies.clusters(base), lambda each: each.running)


@settings(max_examples=settings().max_examples // 2)
@given(
    strategies.clusters(max_running=5, max_waiting=1),
    strategies.gangs(),
    strategies.quantities(allow_negative=False),
)
def test_the_options_are_kept(cluster, pods, quantity):
    assert not is_over_committed(cluster)
    assert len(cluster.running) <= 5
    assert len(cluster.waiting) <= 1
    assert quota.Workload("a", pods, "b").gang == pods
    assert quantity.nanos >= 0


@pytest.mark.parametrize(
    ("make", "path"),
    [
        (lambda: strategies.workloads(quota.Cluster()), "cluster"),
        (lambda: strategies.cohort_trees(max_queues=0), "max_queues"),
        (lambda: strategies.clusters(max_running=-1), "max_running"),
        (lambda: strategies.node_trees(max_nodes=0), "max_nodes"),
        (lambda: strategies.tpu_slices(max_hosts=0), "max_hosts"),
    ],
)
def test_impossible_options_are_refused(make, path):
    with pytest.raises(InvalidInputError) as caught:
        make()
    assert caught.value.path == path


def documented_classes():
    page = (Path(__file__).parents[2] / "docs/reference/testing.md").read_text(encoding="utf-8")
    for row in re.findall(r"^\| `.*", page.partition("## From types")[2], re.MULTILINE):
        package, *names = re.findall(r"`(\w+)`", row)
        yield from (getattr(importlib.import_module(f"accelsched.{package}"), name) for name in names)


def test_the_manual_lists_every_class_that_the_plug_in_knows():
    assert set(documented_classes()) == set(strategies._BY_TYPE)


@pytest.mark.parametrize("kind", list(documented_classes()), ids=lambda kind: kind.__name__)
@settings(max_examples=settings().max_examples // 10)
@given(st.data())
def test_from_type_and_builds_make_each_documented_class(kind, data):
    def users_function(value: kind):
        return value

    assert type(data.draw(st.from_type(kind) | st.builds(users_function))) is kind


def test_a_users_own_class_is_filled_in():
    @attrs.frozen
    class Offer:
        sizes: list[Quantity]

    reach(st.builds(Offer), lambda offer: any(each.format == "BinarySI" for each in offer.sizes))


def test_the_plug_in_imports_nothing_until_it_is_asked_and_gives_way_to_users():
    program = """
import sys, hypothesis, hypothesis.strategies as st
hypothesis.find(st.from_type(int), bool, settings=hypothesis.settings(database=None))
print(*sorted(name for name in sys.modules if name.startswith("accelsched")))
from accelsched.tpu import Slice, WorkerGroup
st.register_type_strategy(Slice, st.just(Slice.parse("v6e-8")))
print(st.from_type(WorkerGroup).example().leader, st.from_type(Slice).example())
"""
    printed = subprocess.check_output([sys.executable, "-W", "ignore", "-c", program], text=True)
    assert printed.splitlines() == [
        "accelsched accelsched._frozen accelsched._hypothesis_plugin",
        "serve-0 v6e-2x4",
    ]


def test_the_plug_in_uses_the_documented_hook_if_the_private_table_is_gone(monkeypatch):
    registered = {}
    monkeypatch.delattr("hypothesis.strategies._internal.types._global_extra_lookup")
    monkeypatch.setattr(st, "register_type_strategy", registered.__setitem__)
    _hypothesis_plugin.register()
    assert set(registered) == set(documented_classes())
    reach(registered[quota.Arrival](quota.Arrival), lambda each: each.at > 0)


def test_slurm_sites_reach_every_verdict():
    def verdict(site, words):
        routing = partitions.judge(partitions.read_sbatch(None, words), site=site)
        return {routing.verdict, routing.reason}

    verdicts = outcomes(strategies.slurm_sites(), strategies.sbatch_options, verdict)
    reach_each(verdicts, "runs", "pends", "unknown", "node-config")
