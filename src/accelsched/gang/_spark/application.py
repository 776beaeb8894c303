"""A Spark application as a gang."""

from collections.abc import Iterator, Mapping

import attrs

from accelsched.errors import Fault, refuse
from accelsched.gang._model import Gang, PodShape, TaskGroup
from accelsched.gang._spark.conf import SparkConf
from accelsched.resources import Container, PodResources, Quantity


def spark_gang(
    conf: Mapping[str, str | int | float | bool],
    main_file: str = "",
    *,
    driver: PodShape | None = None,
    executor: PodShape | None = None,
) -> Gang:
    """The driver and the initial executors that `spark-submit` starts. Client mode is refused.

    >>> gang = spark_gang({"spark.executor.memory": "4g", "spark.executor.instances": 3}, "job.py")
    >>> [(group.name, group.count, str(group.pod.requests["memory"])) for group in gang.groups]
    [('spark-driver', 1, '1433Mi'), ('spark-executor', 3, '5734Mi')]

    Args:
        conf: The settings, as given to `--conf`.
        main_file: The application's file. Python and R, told by its ending, get more memory overhead.
        driver: The driver's pod template, if there is one. Its first container is Spark's.
        executor: The same for the executors.

    Raises:
        InvalidInputError: With each setting that Spark would refuse. The path is the setting's key.
    """
    refuse(_check_types(conf, main_file))
    settings = SparkConf({key: str(value) for key, value in conf.items()}, main_file)
    pods = _pod(settings, "driver", driver), _pod(settings, "executor", executor)
    count = settings.executors()
    settings.check_cluster_mode()
    refuse(dict.fromkeys(settings.faults))
    return Gang(spark_groups(*pods, count))


def _check_types(conf: object, main_file: object) -> Iterator[Fault]:
    if not isinstance(main_file, str):
        yield Fault("wrong-type", "must be text", "main_file")
    if not isinstance(conf, Mapping) or not all(isinstance(key, str) for key in conf):
        yield Fault("wrong-type", "must be a mapping whose keys are text", "conf")
        return
    for key, value in conf.items():
        if not isinstance(value, str | int | float) or (isinstance(value, int) and value.bit_length() > 64):
            yield Fault("wrong-type", "must be text, a boolean or a number of at most 64 bits", key)


def _pod(settings: SparkConf, role: str, template: PodShape | None) -> PodShape:
    if template is None and settings.under(key := f"spark.kubernetes.{role}.podTemplateFile"):
        settings.faults.append(Fault("required", f"the file can change the pod, so pass it as {role}=", key))
    template = template or PodShape()
    return attrs.evolve(
        template,
        resources=with_spark_requests(template.resources, settings.requests(role)),
        labels={**template.labels, **settings.under(f"spark.kubernetes.{role}.label.")},
        node_selector={**template.node_selector, **settings.node_selector(role)},
    )


def with_spark_requests(pod: PodResources, requests: Mapping[str, Quantity]) -> PodResources:
    """The pod with these amounts in place of its first container's."""
    own, *others = pod.containers or (Container(),)
    limits = {name: limit for name, limit in own.limits.items() if name not in requests}
    return attrs.evolve(pod, containers=(Container(own.requests | requests, limits), *others))


def spark_groups(driver: PodShape, executor: PodShape, count: int) -> tuple[TaskGroup, TaskGroup]:
    """The two groups. Executors exist only once the driver runs."""
    return TaskGroup("spark-driver", 1, driver), TaskGroup(
        "spark-executor", count, executor, from_start=False
    )
