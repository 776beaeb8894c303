"""A live cluster, read with the user's own kubectl. Nothing else in accelsched starts it."""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from accelsched._checks import is_dns_label, shown
from accelsched.cli.output.terminal import Page
from accelsched.errors import Fault, InvalidInputError
from accelsched.manifests._internal import Item, Resource, collect

_FORBIDDEN = re.compile(r'Error from server \(Forbidden\): ([a-z0-9.-]+)(?: "[^"]*")? is forbidden')
_CHATTER = re.compile(r"Warning:|[IWEF][0-9]{4} |No resources found|$")
_CAUSES = (
    (
        r"Unauthorized|must be logged in|provide credentials|getting credentials|tls: (expired|bad) cert",
        "credentials",
        "the cluster did not accept your credentials, which may have expired; log in again",
    ),
    (
        r"was refused|Unable to connect|dial tcp|no such host|unable to handle the request",
        "unreachable",
        "the cluster cannot be reached; check the network, and --context",
    ),
)


def _failure(complaints: str) -> InvalidInputError:
    """One line for all that kubectl wrote. It tells its failures apart only in words."""
    lines = [line for line in complaints.splitlines() if not (_CHATTER.match(line) or _FORBIDDEN.match(line))]
    lines = lines or complaints.strip().splitlines() or ["nothing"]
    code, cause = next(
        ((code, cause) for pattern, code, cause in _CAUSES if re.search(pattern, complaints)),
        ("kubectl", "kubectl failed"),
    )
    return InvalidInputError(Fault(code, f"{cause} (kubectl: {lines[-1].removeprefix('error: ')[:300]})"))


class Kubectl:
    """A `Server` for `collect`. It runs only `config view`, `api-resources` and `get`."""

    def __init__(self, kubeconfig: str | None, context: str | None, timeout: float) -> None:
        given = {"kubeconfig": kubeconfig, "context": context}
        self._flags = [f"--{name}={value}" for name, value in given.items() if value is not None]
        self._timeout = timeout

    def _run(self, *words: str, timeout: float | None = None) -> subprocess.CompletedProcess[str]:
        timeout = timeout or self._timeout
        try:
            return subprocess.run(
                ["kubectl", *self._flags, *words],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=timeout,
            )
        except FileNotFoundError:
            fault = Fault("no-kubectl", "kubectl is not on the PATH; install it, or give a dump with -f")
        except OSError as error:
            fault = Fault("no-kubectl", f"kubectl cannot be run: {error.strerror}")
        except subprocess.TimeoutExpired:
            cause = f"the cluster gave no answer in {timeout:g} seconds"
            fault = Fault(
                "unreachable", f"{cause}; check the network and your login, or raise --request-timeout"
            )
        raise InvalidInputError(fault)

    def namespace(self) -> str:
        """The namespace of the context."""
        done = self._run("config", "view", "--minify", "--output=jsonpath={.contexts[0].context.namespace}")
        return done.stdout.strip() if done.returncode == 0 and done.stdout.strip() else "default"

    def resources(self) -> Iterable[Resource]:
        done = self._run("api-resources", "--verbs=list", "--no-headers", timeout=self._timeout / 4)
        rows = [row for row in map(str.split, done.stdout.splitlines()) if len(row) >= 4]
        # It also fails, yet lists the rest, when some add-on such as the metrics server is down.
        if not any(row[0] == "configmaps" for row in rows):
            raise _failure(done.stderr)
        for name, *_, version, namespaced, kind in rows:
            group = version.rpartition("/")[0]
            yield Resource(f"{name}.{group}" if group else name, version, kind, namespaced == "true")

    def _get(self, *words: str) -> tuple[Sequence[Item], set[str]]:
        """The objects, and the names of the forbidden resources. Any other failure is an error."""
        done = self._run("get", "--output=json", *words)
        complaints = [line for line in done.stderr.splitlines() if not _CHATTER.match(line)]
        refusals = [_FORBIDDEN.match(line) for line in complaints]
        if done.returncode and not (refusals and all(refusals)):
            raise _failure(done.stderr)
        try:
            found = json.loads(done.stdout.strip() or '{"items": []}')
        except ValueError:
            raise InvalidInputError(Fault("kubectl", "kubectl did not print JSON")) from None
        return found.get("items", [found]), {each[1] for each in refusals if each}

    def list(
        self, resources: Sequence[Resource], namespace: str = "", label: str = ""
    ) -> tuple[Sequence[Item], Sequence[Resource]]:
        scope = f"--namespace={namespace}" if namespace else "--all-namespaces"
        selector = [f"--selector={label}"] if label else []
        items, refused = self._get(scope, *selector, "--", ",".join(each.name for each in resources))
        return items, [each for each in resources if each.name in refused]

    def get(self, resource: Resource, names: Iterable[str], namespace: str = "") -> Sequence[Item]:
        scope = [f"--namespace={namespace}"] if namespace else []
        return self._get("--ignore-not-found", *scope, "--", resource.name, *sorted(names))[0]


def take_dump(options: argparse.Namespace) -> list[dict[str, Any]]:
    """Dump the cluster that the options name. With no `-n`, `options.namespace` becomes the context's."""
    kubectl = Kubectl(options.kubeconfig, options.context, options.request_timeout)
    if not options.namespace_given:
        options.namespace = kubectl.namespace()
    if not is_dns_label(options.namespace):
        raise InvalidInputError(Fault("invalid", f"{shown(options.namespace)} cannot name a namespace"))
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    items = collect(kubectl, namespace=options.namespace, now=now, nodes=options.nodes)
    if forbidden := items[0]["forbidden"]:
        page = Page(sys.stderr)
        page.paragraph(
            "You may not list these in the whole cluster, so only those were read that you may see in the "
            f"namespace {options.namespace} or by name: {', '.join(forbidden)}",
            lead="Forbidden: ",
        )
        page.show()
    return items
