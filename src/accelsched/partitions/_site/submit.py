"""Submitting a request to a site: looking up its names, deciding, and weighing what is not modelled."""

import re
from collections.abc import Collection, Iterator, Sequence

from accelsched._frozen import FrozenMap
from accelsched.partitions._answer import Refusal, Routing, Verdict
from accelsched.partitions._fields import time_text
from accelsched.partitions._sbatch.request import gpu_counts, gpu_types
from accelsched.partitions._sbatch.script import Note
from accelsched.partitions._sbatch.values import fields_of, hosts_of
from accelsched.partitions._site import doubts, releases
from accelsched.partitions._site.doubts import Doubt
from accelsched.partitions._site.site import Site
from accelsched.partitions._site.terms import GpuCounts, SiteJob, Terms, terms_in
from accelsched.partitions._site.values import Association, Qos
from accelsched.partitions._site.verdict import Decision, decide, refused
from accelsched.partitions._submission import Submission

_COUNTED_OR_BRACKETED = re.compile(r"[*\[\]!]")


class Submitted:
    """One request at one site. `decision` follows the modelled rules, and `routing` adds the doubts."""

    def __init__(
        self,
        site: Site,
        submission: Submission,
        partitions: Sequence[str],
        *,
        user: str | None,
        groups: Sequence[str],
    ) -> None:
        self._site, self._request, self._groups = site, submission.request, groups
        self._options = {each.name: each for each in submission._options}
        self._doubts = list(doubts.of_option_names(self._options))
        self._closed: list[Refusal] = []
        self._terms: list[Terms] = []
        self._refusal_is_unsure = False
        self._names = tuple(dict.fromkeys(partitions or filter(None, [site.default_partition])))
        self.decision = self._decide(user)

    def _decide(self, user: str | None) -> Decision:
        site, index = self._site, self._site._index
        required = self._hosts("nodelist")
        if unknown := next((name for name in required if name not in index.bits), None):
            return refused(
                "invalid-node-name", Refusal("", "invalid-node-name", unknown, setting="--nodelist")
            )
        if not self._names:
            return refused("no-default-partition", Refusal("", "no-default-partition"))
        if missing := [name for name in self._names if name not in site._partitions]:
            known = tuple(site._partitions)
            return refused(
                "invalid-partition", *(Refusal(name, "invalid-partition", name, known) for name in missing)
            )
        partitions = [site._partitions[name] for name in self._names]
        for each in [each for each in partitions if each.state in ("DRAIN", "INACTIVE")]:
            partitions.remove(each)
            self._closed.append(Refusal(each.name, "partition-unavailable", each.state))
            if alternate := each.unmodelled.get("Alternate"):
                self._doubts.append(
                    doubts.of_setting("Alternate", alternate, f"partition {each.name}", "all", each.name)
                )
        if not partitions:
            return refused("partition-unavailable", *self._closed)
        if isinstance(charged := self._charged_to(user), Decision):
            return charged
        job = self._job(*charged, index.set_of(required))
        self._terms = [terms_in(site, job, each) for each in partitions]
        decision = decide(site, job, self._terms)
        self._doubts += self._doubts_of(job, decision)
        self._refusal_is_unsure = releases.refusal_is_unsure(site, job, self._terms, decision)
        return decision

    def _hosts(self, name: str) -> list[str]:
        option = self._options.get(name)
        return hosts_of(option) if option and "/" not in (option.value or "") else []

    def _charged_to(self, user: str | None) -> tuple[Association | None, Qos | None] | Decision:
        """The job's association and QoS, or its refusal. Both are None where accounting is not known."""
        site, request = self._site, self._request
        if not site.enforce_accounting:
            return None, None
        if not site.associations or user is None:
            lack = (
                "say who the user is"
                if site.associations
                else "add the output of 'sacctmgr -P show qos', 'assoc' and 'user'"
            )
            self._doubts.append(
                Doubt("AccountingStorageEnforce", f"the site enforces accounting; {lack}", "yes")
            )
            return None, None
        own = site._users.get(user, {})
        default = next(
            (name for name, each in own.items() if each.default), next(iter(own)) if len(own) == 1 else None
        )
        if own and not (request.account or default):
            message = "the default account is not known; give --account, or add 'sacctmgr -P show user'"
            self._doubts.append(Doubt("--account", message, "yes"))
            return None, None
        # Slurm keeps accounts and QoS in lower case, and compares them so.
        account = request.account or default or ""
        if (association := own.get(account) or own.get(account.lower())) is None:
            cause = (
                Refusal("", "no-association", account, tuple(own))
                if own
                else Refusal("", "unknown-user", user)
            )
            return refused("invalid-account", cause)
        granted = association.qos
        name = request.qos or association.default_qos or (granted[0] if len(granted) == 1 else "normal")
        name = name if name in granted else name.lower()
        if name not in granted and ("qos" in site.enforce_accounting or name not in site._qos):
            return refused("invalid-qos", Refusal("", "qos-not-granted", name, granted))
        if name not in site._qos and "limits" in site.enforce_accounting:
            self._doubts.append(doubts.missing_qos(name))
        return association, site._qos.get(name) or Qos(name)

    def _job(self, association: Association | None, qos: Qos | None, required: int) -> SiteJob:
        request, index = self._request, self._site._index
        per_job, per_node, per_task, per_socket = gpu_counts(request)
        types = gpu_types(request)
        per_node = per_node or per_socket * (request.sockets_per_node or 0)
        gpus = GpuCounts(types.pop() if len(types) == 1 else None, per_job, per_node, per_task)
        nodes = request.min_nodes or 1
        cpus = (request.cpus_per_task or 1) * (request.tasks or nodes * (request.tasks_per_node or 1))
        total = per_job or per_node * nodes or per_task * (request.tasks or 0)
        names = self._hosts("exclude")
        excluded, constraint = index.set_of(names), request.constraint or ""
        if _COUNTED_OR_BRACKETED.search(constraint):
            self._doubts.append(
                Doubt("--constraint", "counts and brackets in --constraint are not modelled", "yes")
            )
            constraint = ""
        matching = index.meeting(constraint) if constraint else index.everything
        fault = None
        if unknown := next((name for name in names if name not in index.bits), None):
            fault = Refusal("", "invalid-node-name", unknown, setting="--exclude")
        elif required & excluded:
            fault = Refusal("", "excluded-node", index.name_in(required & excluded))
        elif unknown := index.unknown_feature(constraint):
            fault = Refusal("", "invalid-feature", unknown)
        elif matching is None:
            fault = Refusal("", "bad-constraint", constraint)
        tasks = fields_of(self._options["ntasks"])["tasks"] if "ntasks" in self._options else 0
        return SiteJob(
            request,
            gpus,
            nodes,
            cpus,
            total,
            tasks,
            association,
            qos,
            required,
            matching or 0,
            excluded,
            fault,
        )

    def _doubts_of(self, job: SiteJob, decision: Decision) -> Iterator[Doubt]:
        site = self._site
        yield from doubts.of_options(job.request, self._options)
        yield from releases.of_options(job)
        for terms in self._terms:
            found = decision.partitions.get(terms.partition.name)
            yield from doubts.of_partition(site, terms, self._options, self._groups)
            yield from releases.of_partition(site, job, terms)
            yield from doubts.of_limits(site, job, terms, found)
            if found and found.fitter:
                yield from doubts.of_nodes(found.fitter)
                yield from releases.of_fit(found.fitter, found.fit)
        yield from releases.of_other_readings(site, job, self._terms, decision)

    def routing(self, ignore: Collection[str], unsettled: Sequence[str] = ()) -> Routing:
        """The answer. A doubt whose name is in `ignore`, in lower case and without dashes, changes nothing.

        `unsettled` names the partitions in which the site's filter may or may not allow the job.
        """
        message = "the catalog allows the job in partition {} only on some of the nodes that Slurm may pick"
        more = [Doubt("catalog", message.format(name), "yes", name) for name in unsettled]
        decision, site = self.decision, self._site
        refusals = {each.partition: each for each in self._closed} | decision.refusals
        running = {name: each for name, each in decision.partitions.items() if not each.refusal}
        running = running if decision.verdict == "runs" else {}
        raised = dict.fromkeys([*doubts.of_site(site, list(running.values())), *more, *self._doubts])
        open_ = [each for each in raised if each.name.lstrip("-").lower() not in ignore]
        if running:
            # Under ALL, one partition that turns the job away refuses it for all of them.
            everywhere = site.enforce_part_limits == "ALL"
            found = {
                name: [each for each in open_ if everywhere or each.partition in (None, name)]
                for name in running
            }
            unknown = all(found.values())
        else:
            causes = refusals or ({"": decision.cause} if decision.cause else {})
            found = {
                name: [each for each in open_ if each.could_lift(cause)] for name, cause in causes.items()
            }
            unknown = any(found.values())
        # What could only stop a job that runs could also turn one that pends into one that is refused.
        stoppers = open_ if decision.verdict == "pends" else []
        verdict: Verdict = "unknown" if unknown or stoppers or self._refusal_is_unsure else decision.verdict
        undecided = tuple(name for name, each in found.items() if each and name)
        messages = {
            each.message: each.name.lstrip("-") for some in (*found.values(), stoppers) for each in some
        }
        # sbatch shows a reason only for a QoS limit, and squeue shows that of the last partition tried.
        has_reason = len(self._terms) == 1 and (decision.verdict == "pends" or decision.code == "qos-limit")
        return Routing(
            "unknown" if unknown else "valid" if running else "invalid",
            None if unknown else decision.code,
            None,
            tuple(name for name in running if name not in undecided),
            undecided,
            FrozenMap({name: each for name, each in refusals.items() if name not in undecided}),
            candidates=self._names,
            cause=decision.cause,
            verdict=verdict,
            otherwise=decision.verdict if verdict == "unknown" else None,
            slurm_reason=decision.cause.slurm_reason if has_reason and decision.cause else None,
            allocations=FrozenMap({name: each.allocation() for name, each in running.items()}),
            notes=(
                *(Note("not-modelled", message, name=name) for message, name in messages.items()),
                *self._defaults(),
            ),
        )

    def _defaults(self) -> Iterator[Note]:
        """Point out the defaults that most often surprise, where the job has one partition."""
        if len(self._terms) != 1:
            return
        request, terms = self._request, self._terms[0]
        if not request.time_limit and terms.time:
            yield Note("assumed", f"the job gives no time, so it has the default, {time_text(terms.time)}")
        if self._site.tracks_memory and not (
            terms.memory or terms.memory_per_gpu or terms.whole or request.mem_per_node_mib == 0
        ):
            yield Note(
                "assumed",
                "the job asks for no memory and there is no default, so it takes all of each node's",
            )
