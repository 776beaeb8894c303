import contextlib
import math

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.gang import Gang, PodShape, TaskGroup, Toleration
from accelsched.manifests import Trace, read_changed, read_csv_trace, read_dump_trace
from accelsched.manifests._internal import without_known
from accelsched.quota import Arrival, Cluster, Workload
from tests.manifests.objects import (
    cluster_queue,
    condition,
    config_map,
    configuration,
    holding,
    manifest,
    queues,
    workload,
)

CLEAN = "name,queue,submitted,duration,cpu,nvidia.com/gpu\na,ml,0,90,1.5,8\nb,ml,60,3600,1.5,8\n"
FIRST = {"queue": "ml", "submitted": "0", "duration": "1", "cpu": "1"}


def one_row(delimiter=",", **cells):
    cells = FIRST | cells
    return read_csv_trace(
        f"{delimiter.join(cells)}\n" + delimiter.join(f'"{each}"' for each in cells.values())
    )


def test_every_column():
    [arrival] = read_csv_trace(
        "name,namespace,queue,priority,submitted,duration,pods,min_pods,memory,request:gpu,"
        "huawei.com/Ascend910,selector:zone,tolerates,note:owner\n"
        "a,team,lq,-5,1m,2h,4,2,1Gi,8,,east,spot a/b,anything\n"
    )
    tolerations = [Toleration(key, "Exists") for key in ("spot", "a/b")]
    pod = PodShape({"memory": "1Gi", "gpu": 8}, node_selector={"zone": "east"}, tolerations=tolerations)
    gang = Gang([TaskGroup("main", 4, pod, min_count=2)])
    assert arrival == Arrival(Workload("a", gang, "lq", namespace="team", priority=-5), 60, 7200)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n\n,,,,,\n"),
        CLEAN.replace("name,queue", "Name,QUEUE").replace("nvidia.com/gpu", "NVIDIA.COM/GPU"),
        "Jobs of March,,,\n# from the log, by day, and sorted\n" + CLEAN,
        CLEAN.replace("\nb", "\n\ufeff" + CLEAN.splitlines()[0] + "\nb"),
        "".join(f"{n},{line}\n" for n, line in zip(("", 0, 1), CLEAN.splitlines(), strict=True)),
        CLEAN.replace("3600,1.5", "1h,1500m"),
    ],
)
def test_files_as_people_save_them(text):
    trace = read_csv_trace(text)
    assert trace == read_csv_trace(CLEAN)
    assert trace.arrivals[0].workload.gang is trace.arrivals[1].workload.gang


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[
            (text, 5400)
            for text in ("5400", "5.4E+03", "1h30m", "1h 30m", "1.5h", "90min", "1:30:00", "PT1H30M")
        ],
        *[(text, 90000) for text in ("1d1h", "25:00:00", "1-01:00:00", "1 days 01:00:00", "P1DT1H")],
        ("250ms", 0.25),
        ("0,250", 0.25),
        ("1.250", 1.25),
        ("forever", math.inf),
    ],
)
def test_lengths_of_time(text, seconds):
    assert one_row(duration=text).arrivals[0].run == seconds


@pytest.mark.parametrize(
    "times",
    [
        ("2026-03-02T08:01:00Z", "2026-03-02T09:00:00+01:00"),
        ("2026-03-02 08:01", "2026-03-02 08:00:00.000"),
        ("1772438460", "2026-03-02 08:00:00 UTC"),
    ],
)
def test_dates_count_from_the_earliest(times):
    trace = read_csv_trace("queue,submitted,duration,cpu\n" + "".join(f"ml,{each},1,1\n" for each in times))
    assert (trace.start, [each.at for each in trace]) == (1772438400, [60, 0])
    assert [each.workload.name for each in trace] == ["row-2", "row-3"]


def test_the_run_time_may_come_from_two_moments():
    assert one_row(duration="", started="10", finished="1m").arrivals[0].run == 50


@pytest.mark.parametrize(
    ("delimiter", "column", "text", "cause"),
    [
        (",", "duration", "1,500", "may be 1500 or a fraction"),
        (";", "duration", "1.500", "may be 1500 or a fraction"),
        (";", "cpu", "1.500,5", "thousands separators"),
        (",", "duration", "1:30", "hours or minutes"),
        (",", "duration", "P1M", "not a length of time"),
        (",", "duration", "nan", "not a length of time"),
        (",", "duration", "-1", "negative"),
        (",", "duration", "9" * 400, "over 31 years"),
        (",", "duration", "", "is empty"),
        (",", "submitted", "02/03/2026 08:00", "local format"),
        (",", "submitted", "2026-02-30", "not a date"),
        (",", "submitted", "46083.375", "spreadsheet's dates"),
        (",", "submitted", "1772438460000", "Unix time in seconds"),
        (",", "memory", "512", "give a unit"),
        (",", "memory", "4GB", "not a quantity"),
        (",", "pods", "0", "from 1"),
        (",", "pods", "1.5", "whole number"),
        (",", "min_pods", "2", "above the number of pods"),
        (",", "selector:zone", "a b", "label value"),
    ],
)
def test_a_bad_cell_is_named(delimiter, column, text, cause):
    with pytest.raises(InvalidInputError, match=f"^row 2, column {column}: .*{cause}"):
        one_row(delimiter, **{column: text})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "there is no header"),
        (CLEAN.replace("duration", "duraton"), "row 1, column 4: .*did you mean 'duration'"),
        (CLEAN.replace("cpu", "Queue"), "row 1, column 5: 'Queue' repeats column 2"),
        ("queue,submitted,duration\n", "row 1: .*no column for a resource"),
        (CLEAN + "\nc,ml,0", "row 5: has 3 of the header's 6 cells"),
        (CLEAN + "c,ml,0,1,1,5,8", "row 4: has a cell with no heading"),
        (CLEAN + 'c,"ml,0,1,1,8', "row 4: not valid CSV"),
        (CLEAN + "a,ml,0,1,1,8", "row 4, column name: 'a' is in row 2 too"),
        (CLEAN + "c,ml,0,1,,", "row 4: asks for no resource"),
        (CLEAN + "c,ml,2026-03-02,1,1,8", "row 4, column submitted: is a date .* row 2"),
        (",".join(["note"] * 1001), "row 1: has more than 1000 columns"),
    ],
)
def test_a_bad_file_is_named(text, message):
    with pytest.raises(InvalidInputError, match=f"^jobs.csv: {message}"):
        read_csv_trace(text, source="jobs.csv")


def test_faults_are_gathered_up_to_a_limit_and_columns_can_be_ignored():
    with pytest.raises(InvalidInputError) as caught:
        read_csv_trace(CLEAN + "c,ml,x,y,1,8\n" * 500)
    assert len(caught.value.faults) == 100
    assert read_csv_trace(CLEAN.replace("name", "User"), ignore_columns=["user"])


@given(st.integers(0, len(CLEAN)), st.integers(0, 4), st.text('09.,;:-eEhT"#/ \t\r\n\0²', max_size=8))
def test_a_damaged_file_gives_only_our_error(at, cut, insert):
    with contextlib.suppress(InvalidInputError):
        trace = read_csv_trace(CLEAN[:at] + insert + CLEAN[at + cut :])
        assert all(each.at >= 0 and each.workload.queue for each in trace)


def moment(seconds):
    return f"1970-01-01T00:{seconds // 60:02}:{seconds % 60:02}Z"


def seen(name, uid, created, finished=None, *, admitted=True, **rest):
    """It is admitted at 100."""
    more = [condition("Finished", lastTransitionTime=moment(finished))] if finished else []
    status = holding(1, *more, admitted=admitted, reclaimablePods=[{"name": "main", "count": 1}])
    return workload(name, status=status, uid=uid, creationTimestamp=moment(created), **rest)


def test_dumps_are_merged_by_uid_in_any_order():
    monday = [seen("a", "1", 10), seen("b", "2", 20, 150), seen("c", "3", 5), *queues()]
    tuesday = [seen("a", "1", 10, 400), seen("b", "4", 50, 110), seen("d", "5", 0, 9, admitted=False)]
    trace = read_dump_trace([monday, tuesday, tuesday, seen("e", "6", 0, 99)])
    assert [(each.workload.name, each.at, each.run) for each in trace] == [
        ("c", 0, 300),  # It was running on Monday, and gone by the end of Tuesday's dump.
        ("a", 0, 300),
        ("b", 10, 50),
        ("b#2", 40, 10),
    ]
    assert trace.start == 10
    assert trace.skipped == dict.fromkeys(
        ("not admitted when it finished", "times missing or out of order"), 1
    )
    assert read_dump_trace([tuesday, monday]).arrivals == trace.arrivals
    assert len({id(each.workload.gang) for each in trace}) == 1
    assert not trace.arrivals[0].workload.reclaimable


def test_a_workload_that_still_runs_keeps_its_quota_and_counts_once():
    trace = read_dump_trace([[seen("serve", "1", 0), seen("done", "2", 50, 150), seen("bare", "", 60)]])
    assert [(each.at, each.run) for each in trace] == [(0, math.inf), (0, 50), (10, math.inf)]
    own = [attrs.evolve(each.workload, uid=uid) for each, uid in zip(trace, ("other", "2", ""), strict=True)]
    assert [each.workload.name for each in without_known(trace, Cluster(waiting=own))] == ["serve#earlier"]


def test_limit_ranges_size_the_pods_of_a_history():
    def limits(memory):
        spec = {"limits": [{"type": "Container", "defaultRequest": {"memory": memory}}]}
        return manifest("LimitRange", "defaults", spec, version="v1")

    [arrival] = read_dump_trace([seen("a", "1", 0, 200), limits("1Gi")], context=[limits("2Gi")])
    assert str(arrival.workload.gang.groups[0].pod.requests["memory"]) == "2Gi"


def test_a_bad_workload_is_named():
    with pytest.raises(InvalidInputError, match=r"Workload a: metadata\.creationTimestamp: is required"):
        read_dump_trace([workload("a")])


@given(st.data())
def test_a_damaged_dump_gives_only_our_error(data):
    node = document = seen("a", "1", 0, 200)
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or data.draw(st.integers(0, 3)) == 3:
            break
        node = node[key]
    node[key] = data.draw(
        st.sampled_from((None, [], {}, "", [[1]], 10**30, -1, True, "0001-01-01T00:00:00Z"))
    )
    with contextlib.suppress(InvalidInputError):
        trace = read_dump_trace([document])
        assert len(trace) + sum(trace.skipped.values()) <= 1


def test_traces_are_joined_on_one_clock():
    joined = Trace.join(one_row(submitted=each) for each in ("2026-03-02T01:00Z", "2026-03-02T00:00Z", "5"))
    assert [each.at for each in joined] == [3600, 0, 5]


def test_changes_take_the_place_of_objects_with_their_names():
    fair = configuration(fairSharing={"preemptionStrategies": ["LessThanInitialShare"]})
    old = [
        *queues(),
        workload("a"),
        config_map("apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration"),
    ]
    changed = read_changed(old, [cluster_queue(9), cluster_queue(1, "new"), fair])
    assert [str(each.usage[0].nominal) for each in changed.status().queues.values()] == ["9", "1"]
    assert changed.settings.fair_sharing
    assert (list(changed.local_queues), list(changed.waiting)) == (["default/lq"], [])
    pruned = read_changed([*queues(), fair], [cluster_queue(1, "new")], prune=True)
    assert (list(pruned.queues), list(pruned.flavors), pruned.settings) == (["new"], [], changed.settings)
    with pytest.raises(InvalidInputError, match="the change has no queue"):
        read_changed(old, [workload("b")])
