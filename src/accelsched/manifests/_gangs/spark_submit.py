"""spark-submit's own arguments, read as the SparkApplication that would start the same pods."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from accelsched._checks import shown, suggestion
from accelsched.errors import Fault, InvalidInputError, refuse
from accelsched.gang._internal import DEPLOY_MODE, DYNAMIC, INSTANCES, SparkConf
from accelsched.manifests._kinds.spark import SPARK_APPLICATION
from accelsched.manifests._reading.embedded import open_embedded
from accelsched.manifests._reading.fields import Reading

_SETTINGS = {
    "--master": "spark.master",
    "--deploy-mode": DEPLOY_MODE,
    "--name": "spark.app.name",
    "--num-executors": INSTANCES,
    **{
        f"--{role}-{what}": f"spark.{role}.{what}"
        for role in ("driver", "executor")
        for what in ("cores", "memory")
    },
}
"""The options that stand for a setting. They win over `--conf`, which wins over a properties file."""
_WITHOUT_EFFECT = """--archives --class --driver-class-path --driver-default-class-path
    --driver-java-options --driver-library-path --exclude-packages --files --jars --keytab --packages
    --principal --proxy-user --py-files --queue --repositories --total-executor-cores"""
_SWITCHES = ("--supervise", "--verbose", "-v", "--load-spark-defaults")
SPARK_OPTIONS = (*_SETTINGS, "--conf", "-c", "--properties-file", *_WITHOUT_EFFECT.split(), *_SWITCHES)

_PROPERTY = re.compile(r"[ \t\f]*((?:\\.|[^\s=:\\#!])(?:\\.|[^\s=:\\])*)[ \t\f]*[=:]?(.*)")
_CONTINUED = re.compile(r"(?m)^[ \t\f]*[#!].*|\\\\|(\\\n[ \t\f]*)")


def read_spark_submit(words: Iterable[str], read_file: Callable[[str], str] | None = None) -> dict[str, Any]:
    """The SparkApplication that has the same pods as a `spark-submit` command, to make a gang plan from.

    >>> from accelsched.manifests import read_gang
    >>> application = read_spark_submit("--num-executors 3 --executor-cores 4 etl.py".split())
    >>> read_gang(application).total()["cpu"].units
    13

    Args:
        words: The arguments. With no master, cluster mode on Kubernetes is assumed.
        read_file: Gives the text of a `--properties-file` or a `podTemplateFile`, by its path.

    Raises:
        InvalidInputError: For what spark-submit would refuse, and for client mode or another cluster manager.
    """
    options, main_file = _split(iter(words))

    def text(path: str, what: str) -> str:
        if read_file is None:
            raise InvalidInputError(
                Fault("required", "the file can change the pods, so pass read_file=", what)
            )
        return read_file(path.removeprefix("file://"))

    conf: dict[str, str] = {}
    if path := dict(options).get("--properties-file"):
        conf |= _properties(text(path, "--properties-file"))
    conf |= (_setting(value) for option, value in options if option in ("--conf", "-c"))
    conf |= {_SETTINGS[option]: value for option, value in options if option in _SETTINGS}
    refuse(_check_settings(conf, main_file))
    spec: dict[str, Any] = {"mainApplicationFile": main_file, "sparkConf": conf}
    # In both cases, the operator would otherwise ask for one executor.
    if conf.get(f"{DYNAMIC}enabled", "").strip().lower() == "true":
        spec["dynamicAllocation"] = {"enabled": True}
    else:
        conf.setdefault(INSTANCES, "2")
    for role in ("driver", "executor"):
        key = f"spark.kubernetes.{role}.podTemplate"
        path = conf.get(f"{key}File")
        spec[role] = (
            {"template": _template(text(path, f"{key}File"), path, conf.get(f"{key}ContainerName"))}
            if path
            else {}
        )
    name = conf.get("spark.app.name") or PurePosixPath(main_file).stem
    metadata = {"name": re.sub("[^a-z0-9]+", "-", name.lower()).strip("-") or "spark"}
    if namespace := conf.get("spark.kubernetes.namespace"):
        metadata["namespace"] = namespace
    return {
        "apiVersion": SPARK_APPLICATION.version,
        "kind": SPARK_APPLICATION.name,
        "metadata": metadata,
        "spec": spec,
    }


def _split(words: Iterator[str]) -> tuple[list[tuple[str, str]], str]:
    """The options with their values, and the application's file. The words after it are not Spark's."""
    options: list[tuple[str, str]] = []
    for word in words:
        if not word.startswith("-"):
            return options, word
        option, joined, value = word.partition("=")
        if option not in SPARK_OPTIONS:
            cause = f"is not an option of spark-submit{suggestion(option, SPARK_OPTIONS)}"
            raise InvalidInputError(Fault("unknown-option", cause, shown(option)))
        if option not in _SWITCHES:
            if (given := value if joined else next(words, None)) is None:
                raise InvalidInputError(Fault("required", "needs a value", option))
            options.append((option, given))
    raise InvalidInputError(
        Fault("required", "give the application's file, whose ending decides the overhead")
    )


def _setting(text: str) -> tuple[str, str]:
    key, joined, value = text.partition("=")
    if not joined:
        raise InvalidInputError(Fault("invalid", "needs a setting and its value, as in key=value", "--conf"))
    return key, value


def _properties(text: str) -> Iterator[tuple[str, str]]:
    """The settings of a Java properties file, such as spark-defaults.conf."""
    joined = _CONTINUED.sub(lambda found: "" if found[1] else found[0], "\n".join(text.splitlines()))
    for found in filter(None, map(_PROPERTY.fullmatch, joined.split("\n"))):
        key, value = (re.sub(r"\\(.)", r"\1", part).strip() for part in found.groups())
        yield key, value


def _check_settings(conf: dict[str, str], main_file: str) -> Iterator[Fault]:
    master = conf.get("spark.master")
    if master is not None and not master.startswith("k8s"):
        yield Fault(
            "not-supported", "must start with k8s://, since only on Kubernetes are there pods", "--master"
        )
    elif master is not None and DEPLOY_MODE not in conf:
        cause = "is client unless it is given, and then the driver is no pod; add --deploy-mode cluster"
        yield Fault("not-supported", cause, "--deploy-mode")
    settings = SparkConf(conf, main_file)
    settings.check_cluster_mode()
    for role in ("driver", "executor"):
        settings.requests(role)
    settings.executors()
    yield from dict.fromkeys(settings.faults)


def _template(text: str, path: str, container: str | None) -> dict[str, Any]:
    """A pod template file, with Spark's own container first."""
    reading = Reading()
    pod = open_embedded(reading.open({"data": {path: text}}, "podTemplateFile"), path)
    spec = pod.child("spec")
    containers = sorted(spec.children("containers"), key=lambda each: each.text("name", "") != container)
    template = {
        "metadata": pod.child("metadata").data,
        "spec": {**spec.data, "containers": [each.data for each in containers]},
    }
    reading.finish()
    return template
