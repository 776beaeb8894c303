"""A LeaderWorkerSet, checked against its slices."""

from collections.abc import Iterator

import attrs

from accelsched.findings import Finding
from accelsched.manifests._kinds.lws import LWS_EXCLUSIVE
from accelsched.manifests._reading.common_fields import annotation
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._tpu.lws import SUBGROUP_EXCLUSIVE, Lws, LwsPods, read_groups
from accelsched.manifests._tpu.report import SliceUse, error, warning
from accelsched.manifests._tpu.templates import (
    Check,
    Template,
    check_fixed_id,
    check_host_list,
    check_length,
    check_pod_count,
    check_processes,
    unplaced,
    without_secrets,
)
from accelsched.tpu import Slice
from accelsched.tpu._internal import ADDRESSES, NODE_POOL_LABEL


def check_lws(check: Check, spec: Fields) -> None:
    """Each group, or else each sub-group, must fill one slice."""
    lws = read_groups(check.manifest, check.namespace)
    leader = check.template(lws.leader)
    worker = check.template(lws.worker) if lws.pods.size > 1 and lws.worker is not lws.leader else leader
    refusals = list(lws.refusals())
    check.findings += refusals
    if refusals or check.is_malformed:
        return
    check.findings += _check_containers(lws, leader, worker)
    check.findings += _check_name(lws)
    _check_slices(check, lws, leader, worker)
    pods = attrs.evolve(
        lws.pods, leader=without_secrets(lws.pods.leader), worker=without_secrets(lws.pods.worker)
    )
    check.findings += check_host_list(max(_address_lists(pods), key=len, default=""), lws.manifest)
    check.pods.append(pods)


def _address_lists(pods: LwsPods) -> Iterator[str]:
    """The address lists that may be longest: those of the first and the last slice of the last group."""
    group = pods.group(max(0, pods.replicas - 1))
    for index in {0, min(1, pods.size - 1), pods.size - 1}:
        if processes := pods.worker if index else pods.leader:
            yield group.env(index, ports=processes.ports).get(ADDRESSES, "")


def _check_name(lws: Lws) -> Iterator[Finding]:
    """A StatefulSet labels its pods with its own name and a hash of up to ten characters."""
    pods = lws.pods
    stateful_set = f"{pods.name}-{max(0, pods.replicas - 1)}" if pods.size > 1 else pods.name
    return check_length(f"{stateful_set}-{'x' * 10}", "the revision label", lws.manifest, "metadata.name")


def _leader_joins(pods: LwsPods) -> bool:
    """Whether the leader is in one host list with workers."""
    return 0 in (peers := pods.group(0).peers(0)) and len(peers) > 1


def _check_containers(lws: Lws, leader: Template, worker: Template) -> Iterator[Finding]:
    pods = lws.pods
    for template, processes in ((leader, pods.leader), (worker, pods.worker))[: 1 + (pods.size > 1)]:
        yield from check_processes(template, processes)
        for each in template.containers[len(processes.names) :] if processes else ():
            cause = "with sub-groups, only the first TPU container is given variables"
            yield warning("container-left-out", each.fields, "", cause, "ask for all chips in one container")
    if pods.size > (1 if worker is leader else 2):
        yield from check_fixed_id(worker)
    if not _leader_joins(pods):
        return
    if pods.leader and not worker.containers:
        cause = "the workers have no TPUs, yet the leader's host list names them"
        fix = "set TPU_WORKER_HOSTNAMES in the leader, or give the workers TPUs"
        yield warning("unequal-templates", lws.worker, "spec.containers", cause, fix)
    elif pods.leader and pods.worker and pods.leader.ports != pods.worker.ports:
        cause = "the leader and the workers differ in their TPU containers or ports, so their lists disagree"
        fix = "give both templates as many TPU containers, on the same ports"
        yield warning("unequal-templates", lws.leader, "spec.containers", cause, fix)


def _check_slices(check: Check, lws: Lws, leader: Template, worker: Template) -> None:
    pods = lws.pods
    workers = pods.size - 1 if worker.containers else 0
    alike = leader.containers and leader.slice == worker.slice and not pods.leader_excluded
    shares = bool(workers and (alike or _leader_joins(pods)))
    if workers and (pods.worker or (worker.slice and worker.slice.hosts > 1)):
        check.findings += _check_subgroups(lws, workers + shares)
    if shares and leader.slice and worker.slice and leader.slice != worker.slice:
        cause = f"the leader is on a {_form(leader.slice)} and its workers on a {_form(worker.slice)}"
        fix = "give both the same selectors and chips"
        check.findings.append(error("mixed-slices", leader.spec, "nodeSelector", cause, fix))
        return
    if leader.slice and not shares:
        check.slices.append(SliceUse(leader.slice, pods.replicas, leader.fields.path))
        if leader.slice.hosts > 1:
            cause = f"a {leader.slice} takes {leader.slice.hosts} TPU pods, but the leader is alone on it"
            fix = "give it workers with TPUs, or select a one-host topology"
            check.findings.append(error("pod-count", lws.group, "size", cause, fix))
    if workers and worker.slice:
        _check_workers(check, lws, worker, worker.slice, workers + shares)


def _form(tpu: Slice) -> str:
    return f"{tpu} ({tpu.chips_per_host} chips a host)"


def _check_subgroups(lws: Lws, tpu_pods: int) -> Iterator[Finding]:
    size, part = lws.pods.size, lws.pods.subgroup_size
    if part and tpu_pods % part:
        first = len(lws.pods.group(0).peers(0))
        cause = (
            f"the first sub-group has {first} TPU pod{'s' * (first > 1)}, not {part}, "
            "so LeaderWorkerSet's host lists will not match its placement"
        )
        fix = (
            f"set size to {size - 1}, or take the TPUs from the leader"
            if first > part
            else f"set size to {size + 1}, or give the leader TPUs"
        )
        yield error("uneven-subgroups", lws.group, "subGroupPolicy.subGroupSize", cause, fix)


def _check_workers(check: Check, lws: Lws, worker: Template, tpu: Slice, tpu_pods: int) -> None:
    pods, part = lws.pods, lws.pods.subgroup_size
    together = part or tpu_pods
    each_group = tpu_pods if tpu.hosts == 1 or part == 1 else pods.size // (part or pods.size)
    count = pods.replicas * each_group
    check.slices.append(SliceUse(tpu, count, worker.fields.path))
    if tpu.hosts == 1:
        if together > 1 and pods.worker:
            cause = f"each pod has a {tpu} to itself, yet is told that {together} hosts share its slice"
            fix = "set subGroupPolicy.subGroupSize to 1, or select a topology of that many hosts"
            check.findings.append(warning("separate-slices", lws.group, "size", cause, fix))
        return
    if part:
        check.findings += check_pod_count(
            tpu, part, lws.group.child("subGroupPolicy"), "subGroupSize", tpu.hosts
        )
    else:
        check.findings += check_pod_count(tpu, tpu_pods, lws.group, "size", tpu.hosts + pods.size - tpu_pods)
    whole, parts = (annotation(lws.manifest, key) for key in (LWS_EXCLUSIVE, SUBGROUP_EXCLUSIVE))
    if each_group > 1 and whole == NODE_POOL_LABEL:
        cause = f"it keeps a group in one node pool, but a group has {each_group} slices, each a node pool"
        path = f"metadata.annotations[{LWS_EXCLUSIVE}]"
        check.findings.append(
            error("group-spans-pools", lws.manifest, path, cause, f"use {SUBGROUP_EXCLUSIVE}")
        )
    elif count > 1 and not (worker.is_placed or parts or (whole and each_group == 1)):
        check.findings.append(unplaced(lws.manifest, SUBGROUP_EXCLUSIVE if part else LWS_EXCLUSIVE, count))
