"""Looking up slices, the variables of whole slices, one webhook call, and checking many jobs."""

import json
from collections import deque

from accelsched import manifests
from accelsched.tpu import GENERATIONS, Multislice, Slice, WorkerGroup, list_slices
from tests.benchmarks._timing import best_of, cpu_seconds, yardstick
from tests.manifests.tpu_objects import jobset, lws, pod


def report(name, seconds, count, unit):
    print(f"{name:44} {seconds * 1e3:8.2f} ms {seconds / count * 1e6:8.2f} us a {unit}")


def drain(items):
    deque(items, maxlen=0)


def lookups():
    report("first lookup, which builds the catalog", cpu_seconds(lambda: Slice.parse("7x-128")), 1, "name")
    names = [str(each) for generation in GENERATIONS for each in list_slices(generation)]
    report("names not seen before", cpu_seconds(lambda: drain(map(Slice.parse, names))), len(names), "name")
    report("names seen before", best_of(lambda: drain(map(Slice.parse, names))), len(names), "name")


def environments(name):
    """Each run has a new name, so that it builds its own host list."""
    tpu, fresh = Slice.parse(name), map("job{}".format, range(100))
    hosts = range(tpu.hosts)

    def multislice():
        job = Multislice(tpu, next(fresh), "svc")
        drain(job.env(0, host) for host in hosts)

    for label, work in {
        "WorkerGroup.env": lambda: drain(map(WorkerGroup(next(fresh), "svc", tpu.hosts).env, hosts)),
        "Multislice.env": multislice,
        "lws_pods": lambda: drain(manifests.lws_pods(lws(size=tpu.hosts, name=next(fresh)))),
    }.items():
        report(f"{label}, {tpu.hosts} hosts", best_of(work), tpu.hosts, "host")


def checks(count):
    jobs = json.loads(json.dumps([(lws, jobset)[n % 2](name=f"job{n}") for n in range(count)]))
    report(f"check_tpus, {count} jobs", best_of(lambda: manifests.check_tpus(jobs), 2), count, "job")


def main():
    print(f"yardstick {yardstick():.2f} s")
    lookups()
    for name in ("tpu7x-1152", "tpu7x-4608", "tpu7x-18432"):
        environments(name)
    given = [pod()] * 1000
    report("with_tpu_env, 1000 pods", best_of(lambda: drain(map(manifests.with_tpu_env, given))), 1000, "pod")
    checks(200)
    checks(2000)


if __name__ == "__main__":
    main()
