"""Traces that other systems wrote, and the columns for topology and time limits."""

import contextlib
import csv
import io
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.manifests import read_csv_trace

THEIRS = """id,Team,mem_mib,cpu_milli,at_ms,started,finished,queue,owner
a,ML_Core,512,1500,1772442000000,2026-03-02T09:00:00Z,2026-03-02T09:01:00Z,x,me
a,ML_Core,512,1500,1772442002500,2026-03-02T09:00:03Z,,x,me
b,ML_Core,512,1500,1772442003000,,,x,me
"""
COLUMNS = {
    "id": "name",
    "team": "queue",
    "mem_mib": "memory:Mi",
    "cpu_milli": "cpu:m",
    "at_ms": "submitted:ms",
}
SACCT = (
    "JobID|JobName|Partition|Account|Submit|Start|End|Elapsed|Timelimit|Priority|AllocTRES\n"
    '7|train, "big|gpu_long|ml|2026-03-02T08:00:00|2026-03-02T08:05:00|2026-03-02T10:05:00|02:00:00|'
    "1-00:00:00|9|billing=9,cpu=31,gres/gpu:a100=8,gres/gpu=8,mem=62.50G,node=2\n"
    "7.batch|batch||ml|2026-03-02T08:05:00|2026-03-02T08:05:00|2026-03-02T10:05:00|02:00:00|||cpu=16,node=1\n"
    "8_[1-4]|sweep|gpu|ml|2026-03-02T08:01:00|Unknown|Unknown|00:00:00|30:00|9|\n"
    "9|serve|gpu|web|2026-03-02T08:02:00|2026-03-02T08:02:00|Unknown|09:00:00|UNLIMITED|9|"
    "cpu=1,gres/gpu:l4=1,mem=500M,node=1\n"
)


def described(trace):
    groups = (each.workload.gang.groups[0] for each in trace)
    return [
        (
            each.workload.name,
            each.workload.queue,
            each.at,
            each.run,
            group.count,
            {k: str(v) for k, v in group.pod.requests.items()},
        )
        for each, group in zip(trace, groups, strict=True)
    ]


def test_columns_are_renamed_with_units():
    trace, asked = read_csv_trace(THEIRS, columns=COLUMNS), {"cpu": "1500m", "memory": "512Mi"}
    assert described(trace) == [
        ("a", "ml-core", 0, 60, 1, asked),
        ("a#2", "ml-core", 2.5, math.inf, 1, asked),
    ]
    assert read_csv_trace(THEIRS.replace("512", "5.12E+02"), columns=COLUMNS) == trace
    assert (trace.skipped, trace.unread) == ({"never started": 1}, ("queue", "owner"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mem_mb": "note"}, "'note' is not a column of a trace"),
        ({"ownr": "namespace"}, "is not in the header; did you mean 'owner'"),
        ({"mem_mib": "memory:MiB"}, "'MiB' is not one of"),
        ({"mem_mib": "memory"}, "give a unit such as Mi"),
        ({"owner": "queue"}, "another column is read as 'queue' too"),
        ({"id": "name:s"}, "name has no unit"),
        ({"started": "started:s"}, "row 2, column started: .* is not a number"),
    ],
)
def test_a_bad_renaming_is_named(change, message):
    with pytest.raises(InvalidInputError, match=message):
        read_csv_trace(THEIRS, columns=COLUMNS | change)


def test_a_missing_column_is_filled_and_a_job_can_ask_for_a_topology_and_a_limit():
    text = "submitted,duration,cpu,required_topology,preferred_topology,time_limit\n"
    text += "0,9,1,rack,,1h\n0,9,1,,block,\n"
    first, second = (each.workload for each in read_csv_trace(text, fill={"queue": "ml"}))
    assert (first.queue, first.time_limit, first.gang.groups[0].topology.required) == ("ml", 3600, "rack")
    assert (second.time_limit, second.gang.groups[0].topology.preferred) == (None, "block")
    with pytest.raises(InvalidInputError, match="not both"):
        read_csv_trace(text.replace(",,block", ",rack,block"), fill={"queue": "ml"})


def saved(text, delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(line.split("|") for line in text.splitlines())
    return out.getvalue()


EARLIER = SACCT.replace("2026-03-02T10:05:00", "Unknown")


@pytest.mark.parametrize(
    "text",
    [
        SACCT,
        "$ sacct -P\n\n" + SACCT,
        "\ufeff" + SACCT.replace("\n", "|\r\n"),
        SACCT + SACCT.splitlines()[0],
        SACCT.replace("|", " | "),
        SACCT.replace("\n", "\n" + "---|" * 10 + "---\n") + "|" * 10,
        EARLIER + "\ufeff" + SACCT,
        SACCT + EARLIER,
        *(saved(SACCT, delimiter) for delimiter in ",;\t"),
    ],
    ids=lambda text: str(len(text)),
)
def test_sacct_gives_one_pod_for_each_node(text):
    trace = read_csv_trace(text)
    assert described(trace) == [
        ("7", "gpu-long", 0, 7200, 2, {"cpu": "16", "memory": "32000Mi", "nvidia.com/gpu": "4"}),
        ("9", "gpu", 120, math.inf, 1, {"cpu": "1", "memory": "500Mi", "nvidia.com/gpu": "1"}),
    ]
    assert [(each.workload.time_limit, each.workload.priority) for each in trace] == [(86400, 0), (None, 0)]
    assert trace.skipped == {"never started": 1}


def test_sacct_fields_can_be_read_otherwise():
    columns = {"Account": "queue", "gres/gpu": "amd.com/gpu"}
    trace = read_csv_trace(SACCT, columns=columns, ignore_columns=["cpu", "mem"])
    assert described(trace)[0] == ("7", "ml", 0, 7200, 2, {"amd.com/gpu": "4"})
    with pytest.raises(InvalidInputError, match="make it with: sacct"):
        read_csv_trace("JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n1|a|b|c|1|COMPLETED|0:0\n")


def test_sacct_without_its_parsable_option_is_named():
    text = "JobID     Submit  AllocTRES \n----- ---------- ---------- \n7     2026-03-0+ billing=9+ \n"
    with pytest.raises(InvalidInputError, match="without -P, sacct cuts its fields short"):
        read_csv_trace(text)


@given(
    st.sampled_from([(SACCT, {}), (THEIRS, COLUMNS)]),
    st.integers(0, 600),
    st.integers(0, 4),
    st.text('09.,|=:-G"/\n\0²', max_size=6),
)
def test_a_damaged_file_gives_only_our_error(source, at, cut, insert):
    text, columns = source
    with contextlib.suppress(InvalidInputError):
        assert all(
            each.at >= 0 for each in read_csv_trace(text[:at] + insert + text[at + cut :], columns=columns)
        )
