"""Cases recorded from a running Kueue, answered by `accelsched explain`. See `cases/README.md`."""

import json
from collections import Counter
from pathlib import Path

from accelsched.resources import Quantity
from tests.conformance import read_cases
from tests.running import accelsched

CASES = Path(__file__).parent / "cases"
REFUSED = "refused"
"""Stands for the decisions when the command calls the input bad."""


def cases(name):
    """The cases of one file, less those that the README exempts."""
    return [each for each in read_cases(CASES / f"{name}.jsonl.gz") if not each.get("exempt")]


def _key(manifest):
    metadata = manifest["metadata"]
    return f"{metadata.get('namespace') or 'default'}/{metadata.get('name') or metadata['generateName']}"


def _explain(objects, *words):
    """The decisions; or `REFUSED`, or none if there is nothing to decide, or `None` if a name is no job's."""
    code, out, err = accelsched("explain", "-o", "json", "--no-remedies", "-f", "-", *words, given=objects)
    if code != 2:
        return json.loads(out)["decisions"]
    return None if "there is no job or Workload" in err else [] if "nothing to decide" in err else REFUSED


def decisions(case, *options):
    """What `explain` says of the submission, or of each job at rest; `None` if it cannot read the cluster."""
    cluster, submit = case["input"]["cluster"], case["input"]["submit"]
    if not submit:
        return {name: _explain(cluster, *options, name) for name in case["expect"]["jobs"]}
    together = ["--together"] if len(submit) > 1 or case.get("together") else []
    found = _explain(cluster + submit, *options, *together, *map(_key, submit))
    if found is None:
        old = {(each["kind"], each["workload"]) for each in _explain(cluster, *options)}
        found = _explain(cluster + submit, *options, *together)
        if found != REFUSED:
            found = [each for each in found if (each["kind"], each["workload"]) not in old]
    return None if found == REFUSED == _explain(cluster, *options) else found


def _outcome(decision):
    return "pending" if decision["outcome"] in ("wait", "never") else decision["outcome"]


def _as_recorded(decision, workload_of):
    entry = {"outcome": _outcome(decision)}
    if entry["outcome"] in ("admit", "preempt"):
        entry["victims"] = [
            workload_of.get(v["workload"], v["workload"]) for v in decision.get("victims", ())
        ]
        entry["podSets"] = [
            group | {"nodes": {"/".join(d["values"]): d["count"] for d in group["placement"]["domains"]}}
            if group.get("placement")
            else group
            for group in decision["assignment"]["groups"]
        ]
    return entry


def _comparable(entry, names):
    """An entry with no order and no spelling. Only the pod set names that the case gives are kept."""
    pod_sets = Counter(
        (
            each.get("name") if each.get("name") in names else None,
            each["count"],
            frozenset((each.get("flavors") or {}).items()),
            frozenset((r, Quantity.of(q)) for r, q in (each.get("usage") or {}).items() if Quantity.of(q)),
            frozenset((each.get("nodes") or {}).items()),
        )
        for each in entry.get("podSets", ())
    )
    return entry["outcome"], frozenset(pod_sets.items()), frozenset(entry.get("victims", ()))


def _same(case, expected, found):
    workloads = [each for each in case["input"]["cluster"] if each["kind"] == "Workload"]
    workload_of = {
        f"{each['metadata']['namespace']}/{owner['name']}": _key(each)
        for each in reversed(workloads)
        for owner in each["metadata"].get("ownerReferences", ())
    } | {_key(each): _key(each) for each in workloads}
    names = {pod_set.get("name") for each in expected for pod_set in each.get("podSets", ())}
    ours = Counter(_comparable(_as_recorded(each, workload_of), names) for each in found)
    return ours == Counter(_comparable(each, names) for each in expected)


def _agrees(case, found):
    expect = case["expect"]
    if not case["input"]["submit"]:
        return all(
            isinstance(found[name], list) and set(map(_outcome, found[name])) == {outcome}
            for name, outcome in expect["jobs"].items()
        )
    held_for_good = expect == {"workloads": []} and case.get("stuck", True)
    if found == REFUSED:
        return "refused" in expect or held_for_good
    if "jobs" in expect:
        by_name = {each["workload"]: each for each in found}
        return by_name.keys() == expect["jobs"].keys() and all(
            _same(case, [entry], [by_name[name]]) for name, entry in expect["jobs"].items()
        )
    managed = [each for each in found if each["outcome"] != "unmanaged"]
    if case.get("about") in ("change", "elastic"):
        managed = [each for each in managed if each["outcome"] != "running"] or managed
    if "unmanaged" in expect:
        return not managed
    if "refused" in expect:
        return {each["outcome"] for each in managed} == {"never"}
    if not expect["workloads"]:
        outcomes = set(map(_outcome, managed))
        return outcomes == {"pending"} if held_for_good else outcomes <= {"running"}
    return _same(case, expect["workloads"], managed)


def verdict(case, found):
    """`agrees`, `unknown` or `wrong`."""
    if found is not None and _agrees(case, found):
        return "agrees"
    lists = found.values() if isinstance(found, dict) else [found]
    unsure = any(each["outcome"] == "unknown" for one in lists if isinstance(one, list) for each in one)
    return "unknown" if unsure else "wrong"
