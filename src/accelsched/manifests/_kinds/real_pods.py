"""Where an operator makes larger pods than a template says, or another number of them."""

from collections.abc import Iterator, Sequence

import attrs

from accelsched._checks import MAX_COUNT
from accelsched.manifests._kinds.layout import Role, read_count
from accelsched.manifests._pods.spec import read_resources
from accelsched.manifests._reading.fields import Fields
from accelsched.resources import Container, PodResources

_RAY_AUTOSCALER = Container({"cpu": "500m", "memory": "512Mi"})
_WAIT_FOR_RAY_HEAD = Container({"cpu": "200m", "memory": "256Mi"})
_WAIT_FOR_PYTORCH_MASTER = Container({"cpu": "50m", "memory": "10Mi"})


def real_roles(job: Fields, roles: Sequence[Role]) -> Sequence[Role]:
    """A job's roles as its operator, with its default settings, makes them."""
    spec = job.child("spec")
    match job.text("kind", ""):
        case "RayCluster":
            return list(_ray_roles(spec, roles))
        case "RayJob" if roles:
            return list(_ray_roles(spec.child("rayClusterSpec"), roles))
        case "PyTorchJob" if len(roles) == 2:
            master, worker = roles
            return master, _adding(worker, initial=(_WAIT_FOR_PYTORCH_MASTER,))
    return roles


def ray_replicas(group: Fields) -> int:
    """The replicas that KubeRay makes of a worker group."""
    wanted = max(read_count(group, "replicas", 0), read_count(group, "minReplicas", 0))
    return 0 if group.boolean("suspend", False) else min(wanted, read_count(group, "maxReplicas", MAX_COUNT))


def _ray_roles(cluster: Fields, roles: Sequence[Role]) -> Iterator[Role]:
    head, *others = roles
    scales = cluster.boolean("enableInTreeAutoscaling", False)
    yield _adding(head, running=_autoscaler(cluster.child("autoscalerOptions"))) if scales else head
    groups = cluster.children("workerGroupSpecs")
    for role, group in zip(others, groups, strict=False):
        count = ray_replicas(group) * max(1, read_count(group, "numOfHosts"))
        yield _adding(attrs.evolve(role, count=count), initial=(_WAIT_FOR_RAY_HEAD,))
    yield from others[len(groups) :]


def _autoscaler(options: Fields) -> tuple[Container, ...]:
    if not options.has("resources"):
        return (_RAY_AUTOSCALER,)
    return read_resources(options.reading.open({}), [options], ()).containers


def _adding(role: Role, running: Sequence[Container] = (), initial: Sequence[Container] = ()) -> Role:
    def add(pod: PodResources) -> PodResources:
        return attrs.evolve(
            pod, containers=(*pod.containers, *running), init_containers=(*pod.init_containers, *initial)
        )

    return attrs.evolve(role, amend=(*role.amend, add))
