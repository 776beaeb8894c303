"""Lint: a rollout that its own queue stalls, and the queues of kinds that are not read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import attrs

from accelsched import quota
from accelsched.advice._lint.inputs import LintInput, Ref
from accelsched.findings import Finding
from accelsched.manifests import FoundJob, Inventory
from accelsched.manifests._internal import Object, is_rolled_out, queue_label, rollout_of


def check_kinds(inputs: LintInput, inventory: Inventory) -> Iterator[Finding]:
    """Check what only some kinds of job can get wrong."""
    by_job: defaultdict[Ref, list[FoundJob]] = defaultdict(list)
    for job in inventory.jobs:
        by_job[Ref(job.kind, job.replica_of or job.key)].append(job)
    for ref, jobs in by_job.items():
        each = inputs.objects.get(ref)
        if each is None or ref.kind == "Workload":
            continue
        if not each.is_job:
            yield from _queue_name(inputs, each)
        elif (
            (rollout := rollout_of(each))
            and not rollout.unavailable
            and _is_stalled(inputs.cluster, each, jobs)
        ):
            message = (
                "no old pod may stop before a new one is ready, and the queue has no room for a new one "
                "beside them, so a rollout does not move"
            )
            fix = "set maxUnavailable to 1 or more, or leave quota for one more pod"
            yield inputs.find(
                "stuck-rollout", "warning", ref, "spec.strategy.rollingUpdate.maxUnavailable", message, fix
            )


def _queue_name(inputs: LintInput, each: Object) -> Iterator[Finding]:
    queues = inputs.cluster.local_queues
    path, name = queue_label(each.manifest) or ("", "")
    if name and (key := f"{each.namespace}/{name}") not in queues:
        so = "what Kueue queues for it is never admitted"
        yield inputs.missing("missing-local-queue", Ref.to(each), path, Ref("LocalQueue", key), queues, so)


def _is_stalled(cluster: quota.Cluster, each: Object, replicas: Sequence[FoundJob]) -> bool:
    """Whether replicas run, or would, and the first pod of a rollout then finds no quota."""
    workloads = [job.workload for job in replicas if job.workload and job.state != "finished"]
    new = [job.workload for job in replicas if job.workload and job.state == "new"]
    if is_rolled_out(each):
        return bool(new) and isinstance(quota.decide(cluster, new[0]), quota.Wait)
    for job in replicas:
        cluster = job.change.apply(cluster) if job.change else cluster
    cluster = quota.settle(cluster.submit(*new)).cluster if new else cluster
    running = [one for one in workloads if one.key in cluster.running]
    if not running:
        return False
    surge = attrs.evolve(running[0], name=f"{each.name}/surge", created=None, uid="")
    return isinstance(quota.decide(cluster, surge), quota.Wait)
