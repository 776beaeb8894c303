"""The examples in examples/embedding, each run on the real thing."""

import asyncio
import base64
import json
import multiprocessing
import os
import socket
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jsonpatch
import pytest
import yaml
from kubernetes import client

from accelsched import manifests, quota
from examples.embedding import preflight, sweep, webhook
from examples.embedding.runner import Runner
from examples.embedding.test_runner import LAB

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def objects():
    paths = sorted(ROOT.glob("examples/cluster/*.yaml"))
    return [each for path in paths for each in yaml.safe_load_all(path.read_text(encoding="utf-8"))]


def test_the_examples_pass_strict_mypy():
    command = [sys.executable, "-m", "mypy", "--strict", "--explicit-package-bases", "examples/embedding"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


async def pid_in(path):
    async with asyncio.timeout(20):
        while not (path.exists() and path.read_text().endswith("\n")):
            await asyncio.sleep(0.005)
    return int(path.read_text())


def test_a_victim_is_gone_before_its_preemptor_starts_and_then_runs_again(tmp_path):
    async def story():
        runner, pid = Runner(LAB), tmp_path / "pid"
        twice = 'test -e "$0" && exit 7; echo $$ > "$0"; exec sleep 20'
        borrower = quota.Workload("borrower", {"gpu": 8}, "research")
        victim = asyncio.create_task(runner.run(borrower, "sh", "-c", twice, str(pid)))
        gone = f"! kill -0 {await pid_in(pid)} 2>/dev/null"
        return await runner.run(
            quota.Workload("owner", {"gpu": 4}, "product"), "sh", "-c", gone
        ), await victim

    assert asyncio.run(story()) == (0, 7)


def test_cancelling_a_job_ends_its_process_and_frees_its_quota(tmp_path):
    async def story():
        runner, path = Runner(LAB), tmp_path / "pid"
        command = "sh", "-c", 'echo $$ > "$0"; exec sleep 20', str(path)
        jobs = [quota.Workload(name, {"gpu": 8}, "research") for name in "abc"]
        running, waiting, last = (
            asyncio.create_task(runner.run(job, *(["true"] if job.name == "c" else command))) for job in jobs
        )
        pid = await pid_in(path)
        assert list(runner.cluster.waiting) == ["b", "c"]
        waiting.cancel()
        running.cancel()
        assert await last == 0
        return pid

    pid = asyncio.run(story())
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_job_that_cannot_start_holds_nothing(tmp_path):
    runner = Runner(LAB)
    assert isinstance(asyncio.run(runner.run(quota.Workload("a", {"gpu": 1}, "typo"), "true")), quota.Never)
    with pytest.raises(FileNotFoundError):
        asyncio.run(runner.run(quota.Workload("a", {"gpu": 1}, "research"), str(tmp_path / "absent")))
    assert runner.cluster.status() == LAB.status()


def tpu_pod(name="serve-0-2", **model):
    tpus = {"name": "model", "resources": {"limits": {"google.com/tpu": 4}}, **model}
    return {
        "metadata": {"name": name, "annotations": {"leaderworkerset.sigs.k8s.io/size": "3"}},
        "spec": {"subdomain": "serve", "containers": [{"name": "proxy"}, tpus]},
    }


def answer(pod, operation="CREATE"):
    review = {"request": {"uid": "42", "operation": operation, "object": pod}}
    response = json.loads(json.dumps(webhook.mutate(review)))["response"]
    assert response.pop("uid") == "42"
    return response


@pytest.mark.parametrize("own", [{}, {"env": None}, {"env": [{"name": "TOKEN", "value": "hunter2"}]}])
def test_the_patch_adds_the_variables_once(own):
    pod = tpu_pod(**own)
    response = answer(pod)
    patch = base64.b64decode(response.pop("patch")).decode()
    patched = jsonpatch.apply_patch(pod, patch)
    assert response == {"allowed": True, "patchType": "JSONPatch"}
    assert {"name": "TPU_WORKER_ID", "value": "1"} in patched["spec"]["containers"][1]["env"]
    assert patched == manifests.with_tpu_env(pod)
    assert "hunter2" not in patch
    assert answer(patched) == answer(pod, "UPDATE") == {"allowed": True}


def test_other_pods_pass_and_a_contradictory_one_is_refused():
    plain = {"metadata": {"generateName": "web-"}, "spec": {"containers": [{"name": "web"}]}}
    assert answer(plain) == {"allowed": True}
    refusal = answer(tpu_pod("serve-0-9"))
    assert not refusal["allowed"]
    assert "metadata.name" in refusal["status"]["message"]


def check_sweep(executor, objects):
    cluster = manifests.read_cluster(objects)
    trace = manifests.read_csv_trace((ROOT / "examples/replay/trace.csv").read_text(encoding="utf-8"))
    where = {"queue": "llm", "flavor": "h100", "resource": "nvidia.com/gpu"}
    results = sweep.sweep(executor, cluster, trace, limits=[0, 16], **where)
    as_it_is = quota.summarize(quota.simulate(cluster.cancel(*cluster.running, *cluster.waiting), trace))
    assert results[16] == as_it_is
    assert results[0].queues["vision"].waits.mean > as_it_is.queues["vision"].waits.mean


def test_a_sweep_on_a_process_pool(objects):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        check_sweep(pool, objects)


def test_a_sweep_on_a_dask_cluster(objects, tmp_path):
    import distributed

    # Dask serves HTTP even with no dashboard. This keeps that on loopback too, and on a free port.
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path),
    )
    with cluster, distributed.Client(cluster) as dask, dask.get_executor() as executor:
        check_sweep(executor, objects)


@pytest.mark.parametrize(
    ("namespace", "pods", "queue", "verdict"),
    [
        ("vision", 1, "gpus", "starts now"),
        ("llm", 2, "gpus", "starts after preempting "),
        ("vision", 3, "gpus", "waits: "),
        ("llm", 8, "gpus", "cannot run: "),
        ("llm", 1, "", "cannot run: Kueue's webhook refuses it"),
    ],
)
def test_the_clients_jobs_are_judged_with_no_connection(
    objects, monkeypatch, namespace, pods, queue, verdict
):
    monkeypatch.delattr(socket, "socket")
    job = preflight.gpu_job("new", namespace, queue=queue, pods=pods, gpus=8)
    assert preflight.preflight(job, objects).startswith(verdict)


def test_the_clients_lists_are_read(objects):
    """A list call returns items without `apiVersion` and `kind`, as the API server sends them."""
    most = client.V1LimitRangeItem(type="Container", max={"nvidia.com/gpu": "4"})
    small = client.V1LimitRange(
        metadata=client.V1ObjectMeta(name="small", namespace="vision"),
        spec=client.V1LimitRangeSpec(limits=[most]),
    )
    listed = client.V1LimitRangeList(api_version="v1", kind="LimitRangeList", items=[small])
    job = preflight.gpu_job("new", "vision", queue="gpus", pods=1, gpus=8)
    assert "above the LimitRange's maximum" in preflight.preflight(job, [*objects, listed])
