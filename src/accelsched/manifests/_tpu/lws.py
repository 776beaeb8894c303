"""Every pod of a LeaderWorkerSet, with its TPU variables."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs

from accelsched._checks import MAX_COUNT, is_dns_label, shown
from accelsched.findings import Finding
from accelsched.manifests._kinds.lws import LWS, lws_parts
from accelsched.manifests._reading.common_fields import annotation, required_child
from accelsched.manifests._reading.fields import Fields, Reading
from accelsched.manifests._tpu.containers import Processes, read_tpu_containers
from accelsched.manifests._tpu.lws_pod import group_env, lws_processes
from accelsched.manifests._tpu.report import TpuPod, error, final_name
from accelsched.tpu import WorkerGroup
from accelsched.tpu._internal import check_size, check_subgroup_size

SUBGROUP_EXCLUSIVE = f"{LWS}subgroup-exclusive-topology"
MAX_REPLICAS = 1_000_000


@attrs.frozen(kw_only=True)
class LwsPods:
    """All that decides a LeaderWorkerSet's pods. Iterating makes them."""

    name: str
    namespace: str
    replicas: int
    size: int
    subgroup_size: int | None
    leader_excluded: bool
    leader_has_tpus: bool
    own_subdomains: bool
    leader: Processes
    worker: Processes

    def group(self, number: int) -> WorkerGroup:
        """One replica. An excluded leader is on none of its slices, whatever it asks for."""
        leader = f"{self.name}-{number}"
        return WorkerGroup(
            leader,
            leader if self.own_subdomains else self.name,
            self.size,
            subgroup_size=self.subgroup_size,
            leader_has_tpus=self.leader_has_tpus and not self.leader_excluded,
        )

    def __iter__(self) -> Iterator[TpuPod]:
        for number in range(self.replicas):
            group = self.group(number)
            address = f"{group.leader}.{group.subdomain}.{self.namespace}"
            for index in range(self.size):
                env = group_env(group, index, self.worker if index else self.leader)
                subgroup = None if self.leader_excluded and not index else group.subgroup(index)
                yield TpuPod(group.pod_name(index), group.subdomain, number, index, env, subgroup, address)


class Lws(NamedTuple):
    """A LeaderWorkerSet as read. Its `pods` mean something only if it has no `refusals`."""

    manifest: Fields
    group: Fields
    leader: Fields
    worker: Fields
    pods: LwsPods

    def refusals(self) -> Iterator[Finding]:
        """Why LeaderWorkerSet's webhooks would refuse it, or else every one of its leaders."""
        pods = self.pods
        if not (is_dns_label(pods.name) and pods.name[0].isalpha()):
            fix = "use at most 63 lower-case letters, digits and '-', with a letter first and no '-' last"
            cause = f"{shown(pods.name)} cannot name a Service"
            yield error("bad-name", self.manifest, "metadata.name", cause, fix)
        most = min(MAX_REPLICAS, MAX_COUNT // pods.size if 0 < pods.size <= MAX_COUNT else MAX_COUNT)
        if not 0 <= pods.replicas <= most:
            cause = f"{pods.replicas} is not from 0 to {most}"
            yield error("bad-replicas", self.manifest, "spec.replicas", cause, "give the number of groups")
        for fault in check_size(pods.size):
            yield error(fault.code, self.group, "size", fault.message, "count the leader and its workers")
            return
        yield from self._subgroup_refusals()

    def _subgroup_refusals(self) -> Iterator[Finding]:
        policy, size, part = self.group.child("subGroupPolicy"), self.pods.size, self.pods.subgroup_size
        fix = "set subGroupPolicy.subGroupSize to the hosts of one slice"
        if not policy:
            if annotation(self.manifest, SUBGROUP_EXCLUSIVE) is not None:
                path, cause = (
                    f"metadata.annotations[{SUBGROUP_EXCLUSIVE}]",
                    "there are no sub-groups to place",
                )
                yield error("subgroup-topology-without-policy", self.manifest, path, cause, fix)
        elif part is None:
            yield error("bad-subgroup-size", policy, "subGroupSize", "is required", fix)
        elif faults := list(check_subgroup_size(part, size)):
            yield error("bad-subgroup-size", policy, "subGroupSize", faults[0].message, fix)
        elif self.pods.leader_excluded and (size - 1) % part:
            cause = f"{part} does not divide the {size - 1} workers, as LeaderExcluded needs"
            yield error("leader-excluded-size", policy, "subGroupSize", cause, "add 1 to size for the leader")
        elif self.pods.leader_excluded and self.pods.leader and self.pods.replicas:
            cause = "the leader asks for TPUs but is in no sub-group, so every leader pod is refused"
            fix = "give a leaderTemplate without TPUs, or use LeaderWorker"
            yield error("leader-excluded-requests-tpus", policy, "subGroupPolicyType", cause, fix)


def read_groups(manifest: Fields, namespace: str) -> Lws:
    """Work out how a LeaderWorkerSet names and numbers its pods, noting a fault for each malformed field."""
    spec, group, leader, worker = lws_parts(manifest)
    policy = group.child("subGroupPolicy")
    specs = [required_child(each, "spec") for each in (leader, worker)]
    containers = [read_tpu_containers(each) for each in specs]
    subdomains = spec.child("networkConfig").choice("subdomainPolicy", ("Shared", "UniquePerReplica"), None)
    policy_type = policy.choice("subGroupPolicyType", ("LeaderWorker", "LeaderExcluded"), None)
    pods = LwsPods(
        name=final_name(manifest),
        namespace=manifest.child("metadata").text("namespace", "") or namespace,
        replicas=spec.integer("replicas", 1),
        size=group.integer("size", 1),
        subgroup_size=policy.integer("subGroupSize", None),
        leader_excluded=policy_type == "LeaderExcluded",
        leader_has_tpus=bool(containers[0]),
        own_subdomains=subdomains == "UniquePerReplica",
        leader=lws_processes(specs[0], containers[0], subgroups=bool(policy)),
        worker=lws_processes(specs[1], containers[1], subgroups=bool(policy)),
    )
    return Lws(manifest, group, leader, worker, pods)


def lws_pods(lws: Mapping[str, Any], *, namespace: str = "default") -> Iterator[TpuPod]:
    """The pods of a LeaderWorkerSet, group by group and leader first, each made when asked for.

    Args:
        lws: The manifest, as loaded from YAML or JSON.
        namespace: Its namespace, if it names none.

    Raises:
        InvalidInputError: If a field is malformed, or LeaderWorkerSet would make no pod of it.
    """
    reading = Reading()
    read = read_groups(reading.open(lws), namespace)
    reading.finish()
    for each in read.refusals():
        read.manifest.fault(each.path, each.code, f"{each.message}; {each.fix}")
    reading.finish()
    return iter(read.pods)
