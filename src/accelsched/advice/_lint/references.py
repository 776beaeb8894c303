"""Lint: the names by which objects lead to each other, from a namespace up to the root cohort."""

from collections.abc import Iterator

from accelsched import quota
from accelsched.advice._lint.inputs import LintInput, Ref, flavor_paths, named
from accelsched.findings import Finding, Severity
from accelsched.quota._internal import selects

_INACTIVE = "the queue admits nothing"
MULTIKUEUE_PROBLEMS = ("several-multikueue-checks", "multikueue-per-flavor", "multikueue-with-provisioning")


def check_references(inputs: LintInput) -> Iterator[Finding]:
    yield from _local_queues(inputs)
    yield from _topologies(inputs)
    yield from _own_taints(inputs)
    yield from _cycles(inputs)
    yield from _multikueue(inputs)
    yield from _lone_cohorts(inputs)
    for queue in inputs.cluster.queues.values():
        yield from _selector(inputs, queue)
        yield from _flavors(inputs, Ref("ClusterQueue", queue.name), queue.resource_groups, _INACTIVE)
        yield from _checks(inputs, queue)
    for cohort in inputs.cluster.cohorts.values():
        so = "no queue can use this quota"
        yield from _flavors(inputs, Ref("Cohort", cohort.name), cohort.resource_groups, so)


def _selector(inputs: LintInput, queue: quota.ClusterQueue) -> Iterator[Finding]:
    if queue.namespace_selector is None and queue.name in inputs.local_queues_of:
        users = named(each.key for each in inputs.local_queues_of[queue.name])
        yield inputs.find(
            "no-namespace-selector",
            "error",
            Ref("ClusterQueue", queue.name),
            "spec.namespaceSelector",
            f"an absent selector matches no namespace, so nothing sent to LocalQueue {users} is admitted",
            "write `namespaceSelector: {}` to admit every namespace, or select those that may use it",
        )


def _local_queues(inputs: LintInput) -> Iterator[Finding]:
    queues, unknown = inputs.cluster.queues, []
    for local in inputs.cluster.local_queues.values():
        ref, queue = Ref("LocalQueue", local.key), queues.get(local.cluster_queue)
        if queue is None:
            absent, so = Ref("ClusterQueue", local.cluster_queue), "no job sent here is admitted"
            yield inputs.missing("missing-cluster-queue", ref, "spec.clusterQueue", absent, queues, so)
        elif (selector := queue.namespace_selector) is not None:
            selected = selects(inputs.cluster, selector, local.namespace)
            if selected is None:
                unknown.append(local.namespace)
            elif not selected:
                yield _mismatch(inputs, ref, local, " and ".join(map(str, selector.requirements)))
    inputs.assume(
        "Namespaces that are not in the input are assumed to match their queues' selectors", unknown
    )


def _mismatch(inputs: LintInput, ref: Ref, local: quota.LocalQueue, selector: str) -> Finding:
    message = (
        f"ClusterQueue {local.cluster_queue} admits no job from namespace {local.namespace}: "
        f"it selects {selector}"
    )
    fix = "label the namespace, widen the queue's namespaceSelector, or point at another ClusterQueue"
    severity: Severity = "error"
    if (
        not inputs.complete.has("Namespace")
        and ref in inputs.objects
        and not inputs.objects[ref].metadata.text("namespace", "")
    ):
        severity, fix = "warning", f"set metadata.namespace, for which {local.namespace} was assumed"
    return inputs.find("namespace-mismatch", severity, ref, "spec.clusterQueue", message, fix)


def _flavors(
    inputs: LintInput, ref: Ref, groups: tuple[quota.ResourceGroup, ...], so: str
) -> Iterator[Finding]:
    known = inputs.cluster.flavors
    # A cluster that is built by hand makes up only the flavors that its queues name.
    for path, flavor in flavor_paths(groups if inputs.objects or ref.kind != "Cohort" else ()):
        if flavor.name not in known:
            absent = Ref("ResourceFlavor", flavor.name)
            yield inputs.missing("missing-flavor", ref, f"{path}.name", absent, known, so)


def _topologies(inputs: LintInput) -> Iterator[Finding]:
    known, so = inputs.cluster.topologies, "a queue with this flavor admits nothing"
    for flavor in inputs.cluster.flavors.values():
        if flavor.topology and flavor.topology not in known:
            ref, absent = Ref("ResourceFlavor", flavor.name), Ref("Topology", flavor.topology)
            yield inputs.missing("missing-topology", ref, "spec.topologyName", absent, known, so)


def _own_taints(inputs: LintInput) -> Iterator[Finding]:
    for flavor in inputs.cluster.flavors.values():
        barring = (each for each in flavor.node_taints if each.effect != "PreferNoSchedule")
        if useless := [each for each in barring if any(own.tolerates(each) for own in flavor.tolerations)]:
            yield inputs.find(
                "own-taint-tolerated",
                "warning",
                Ref("ResourceFlavor", flavor.name),
                "spec.tolerations",
                f"Kueue gives every job the flavor's tolerations, "
                f"so its taint {named(map(str, useless))} keeps no job off it",
                "remove the toleration if jobs must opt in to this flavor, or else remove the taint",
            )


def _checks(inputs: LintInput, queue: quota.ClusterQueue) -> Iterator[Finding]:
    ref, known = Ref("ClusterQueue", queue.name), inputs.cluster.checks
    is_plain = inputs.is_v1beta1(ref) and inputs.objects[ref].manifest.child("spec").items("admissionChecks")
    field = "admissionChecks[{}]" if is_plain else "admissionChecksStrategy.admissionChecks[{}].name"
    for index, rule in enumerate(queue.checks):
        path = f"spec.{field.format(index)}"
        if rule.name not in known:
            absent = Ref("AdmissionCheck", rule.name)
            yield inputs.missing("missing-admission-check", ref, path, absent, known, _INACTIVE)
        elif not known[rule.name].active:
            message = f"AdmissionCheck {rule.name} is not active, so {_INACTIVE}"
            fix = "see that the check's controller runs and accepts its parameters, or remove the check"
            yield inputs.find("inactive-admission-check", "error", ref, path, message, fix)


def _multikueue(inputs: LintInput) -> Iterator[Finding]:
    has_checks = any(queue.checks for queue in inputs.cluster.queues.values())
    for status in inputs.cluster.status().queues.values() if has_checks else ():
        for problem in status.problems:
            if problem.kind in MULTIKUEUE_PROBLEMS:
                ref, path = Ref("ClusterQueue", status.name), "spec.admissionChecksStrategy"
                fix = (
                    "keep one MultiKueue check, on all flavors, and leave provisioning to the worker clusters"
                )
                yield inputs.find(
                    "bad-multikueue-checks", "error", ref, path, f"{problem}, so {_INACTIVE}", fix
                )


def _cycles(inputs: LintInput) -> Iterator[Finding]:
    """One finding for each cycle, at the first of its cohorts by name."""
    parents = {name: each.parent for name, each in inputs.cluster.cohorts.items() if each.parent}
    for start in sorted(parents):
        trail, name = [], start
        while name in parents:
            trail.append(name)
            name = parents.pop(name)
        if name in trail:
            cycle = sorted(trail[trail.index(name) :])
            yield inputs.find(
                "cohort-cycle",
                "error",
                Ref("Cohort", cycle[0]),
                "spec.parentName",
                f"the parents of {named(cycle)} form a cycle, so no queue below admits anything",
                "remove parentName from the cohort that is meant as the root",
            )


def _lone_cohorts(inputs: LintInput) -> Iterator[Finding]:
    queues = inputs.cluster.queues.values()
    known = {each.cohort for each in queues if each.cohort}.union(inputs.cluster.cohorts)
    members = [
        *((Ref("ClusterQueue", each.name), each.cohort) for each in queues),
        *((Ref("Cohort", each.name), each.parent) for each in inputs.cluster.cohorts.values()),
    ]
    for ref, cohort in members:
        if cohort and cohort in inputs.lone_cohorts:
            field = (
                "parentName" if ref.kind == "Cohort" else "cohort" if inputs.is_v1beta1(ref) else "cohortName"
            )
            message = f"nothing else in the input is in cohort {cohort}, so there is nobody to share with"
            fix = f"correct the name, or add the other members{inputs.hint(Ref('Cohort', cohort), known)}"
            yield inputs.find("lone-cohort", "warning", ref, f"spec.{field}", message, fix)
