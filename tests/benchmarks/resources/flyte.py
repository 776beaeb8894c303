"""Resolving one Flyte task, and reading the overrides, as their number grows."""

from functools import partial

from accelsched.resources import TaskResources, read_task_policy
from tests.benchmarks._timing import best_of, side_by_side

CALLS = 5_000
SIZES = (10, 10_000, 100_000)
TASK = TaskResources.of(cpu=(2, 4), mem="64Gi", gpu=1)


def override(number):
    """Each project has an override of its own, one for a domain, and three for workflows."""
    project, level = divmod(number, 5)
    return {
        "project": f"project-{project}",
        "domain": "production" if level else "",
        "workflow": f"flows.w{level}" if level > 1 else "",
        "defaults": {"cpu": "500m", "memory": f"{number + 1}Mi"},
        "limits": {"cpu": "8", "memory": "32Gi", "gpu": "2"},
    }


def resolve_all(policy, projects):
    for call in range(CALLS):
        policy.resolve(TASK, f"project-{call * 7919 % projects}", "production", f"flows.w{call % 5}")


def main():
    files = [[override(number) for number in range(size)] for size in SIZES]
    policies = [read_task_policy(None, each) for each in files]
    times = side_by_side(*(partial(resolve_all, each, len(each.overrides) // 5) for each in policies))
    for overrides, seconds in zip(files, times, strict=True):
        reading = best_of(partial(read_task_policy, None, overrides), repeats=2)
        print(
            f"{len(overrides):7,} overrides   resolve {seconds / CALLS * 1e6:5.1f} us"
            f" ({seconds / times[0]:.2f}x the first)   read {reading / len(overrides) * 1e6:5.1f} us each"
        )


if __name__ == "__main__":
    main()
