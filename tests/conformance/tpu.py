"""Slices, and the variables of one pod and of a whole LeaderWorkerSet."""

from accelsched import manifests
from accelsched.errors import InvalidInputError
from accelsched.tpu import Slice


def _plain(env):
    return {container: dict(variables) for container, variables in env.items()}


def worker_env(case):
    try:
        return {"env": _plain(manifests.tpu_env(case["pod"], case["size"]))}
    except InvalidInputError as error:
        return {"error": error.code}


def group_env(case):
    try:
        return {"pods": [_pod(pod) for pod in manifests.lws_pods(case["lws"])]}
    except InvalidInputError as error:
        return {"error": error.code}


def _pod(pod):
    return {
        "name": pod.name,
        "group": pod.group,
        "worker": pod.index,
        "subgroup": pod.subgroup,
        "subdomain": pod.subdomain,
        "leader_address": pod.leader_address,
        "env": _plain(pod.env),
    }


def slices(case):
    try:
        if "name" in case:
            found = Slice.parse(case["name"], chips_per_host=case.get("chips_per_host"))
        else:
            found = Slice(case["generation"], case["topology"], case.get("chips_per_host"))
        others = [name for name in case.get("names", ()) if Slice.parse(name) != found]
    except InvalidInputError as error:
        return {"error": error.code}
    if others:
        return {"names_of_other_slices": others}
    return {
        "generation": found.generation.name,
        "topology": found.topology,
        "accelerator_type": found.accelerator_type,
        "chips": found.chips,
        "cores": found.cores,
        "chips_per_host": found.chips_per_host,
        "hosts": found.hosts,
        "gke_accelerator": found.gke_accelerator,
        "machine_type": found.machine_type,
        "hbm_gib_per_chip": found.generation.hbm_gib_per_chip,
        "wraparound": found.wraparound,
        "chips_per_host_bounds": found.chips_per_host_bounds,
        "host_bounds": found.host_bounds,
    }


slice_errors = slices
