import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelsched.errors import InvalidInputError
from accelsched.strategies import tpu_slices, worker_groups
from accelsched.tpu import Multislice, WorkerGroup

PORTS = st.lists(st.integers(1, 65535), min_size=1, max_size=3, unique=True)


def assert_one_slice(workers):
    """`workers` holds the host name and the variables of each process."""
    assert sorted(int(env["TPU_WORKER_ID"]) for _, env in workers) == list(range(len(workers)))
    ((hostnames, addresses),) = {(e["TPU_WORKER_HOSTNAMES"], e["TPU_PROCESS_ADDRESSES"]) for _, e in workers}
    hostnames, addresses = hostnames.split(","), addresses.split(",")
    assert len(hostnames) == len(addresses) == len(workers)
    for host, env in workers:
        assert hostnames[int(env["TPU_WORKER_ID"])] == host
        assert addresses[int(env["TPU_WORKER_ID"])] == f"{host}:{env['TPU_PROCESS_PORT']}"


@given(worker_groups(), PORTS)
def test_each_id_in_a_group_points_at_its_own_host(group, ports):
    slices = {}
    for index in range(not group.leader_has_tpus, group.size):
        for process in range(len(ports)):
            worker = (
                f"{group.pod_name(index)}.{group.subdomain}",
                group.env(index, ports=ports, process=process),
            )
            slices.setdefault(group.subgroup(index), []).append(worker)
    for workers in slices.values():
        assert_one_slice(workers)
    assert bool(group.env(0)) == group.leader_has_tpus


@given(tpu_slices("v6e", "tpu7x", max_hosts=8), st.integers(1, 3), PORTS)
def test_every_process_of_several_slices_has_its_own_rank(tpu, count, ports):
    job, ranks = Multislice(tpu, "a-w", "a", count=count), []
    for number in range(count):
        workers = [
            (job.hostname(number, host), job.env(number, host, ports=ports, process=process))
            for host in range(tpu.hosts)
            for process in range(len(ports))
        ]
        assert_one_slice(workers)
        for _, env in workers:
            ranks.append(int(env["TPU_WORKER_ID"]) + len(workers) * int(env.get("MEGASCALE_SLICE_ID", 0)))
            assert env.get("MEGASCALE_COORDINATOR_ADDRESS", "a-w-0-0.a").partition(":")[0] == "a-w-0-0.a"
            assert env.get("MEGASCALE_NUM_SLICES", "1") == str(count)
    assert ranks == list(range(count * tpu.hosts * len(ports)))


def test_the_hosts_of_a_slice_share_one_list():
    group, job = WorkerGroup("a", "a", 2304), Multislice("tpu7x-18432", "a", "a", count=2)
    for name in ("TPU_WORKER_HOSTNAMES", "TPU_PROCESS_ADDRESSES"):
        assert group.env(0)[name] is group.env(2303)[name]
        assert job.env(1, 0)[name] is job.env(1, 2303)[name]


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda: WorkerGroup("a", "a", 0), "bad-size"),
        (lambda: WorkerGroup("a", "", 2), "no-subdomain"),
        (lambda: WorkerGroup("a", "a", 8, subgroup_size=3), "bad-subgroup-size"),
        (lambda: WorkerGroup("a", "a", 2).env(2), "bad-worker-index"),
        (lambda: WorkerGroup("a", "a", 2).env(1, process=1), "invalid"),
        (lambda: WorkerGroup("a", "a", 2).env(1, ports="8476"), "invalid"),
        (lambda: WorkerGroup("a", "a", 2**31 - 1).env(1), "too-large"),
        (lambda: Multislice("v6e-16", "a", "a").env(0, 4), "invalid"),
        (lambda: Multislice("v6e-16", "a", "a").env(1, 0), "invalid"),
        (lambda: Multislice("v6e-16", "a", "a", count=2, numbered=False), "invalid"),
    ],
)
def test_refusals(call, code):
    with pytest.raises(InvalidInputError) as caught:
        call()
    assert caught.value.code == code
