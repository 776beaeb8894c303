"""Making QoS and associations from the rows that sacctmgr prints."""

import re
from collections.abc import Mapping

from accelsched._checks import shown
from accelsched.partitions._site.records import Record
from accelsched.partitions._site.values import RESOURCE, Association, Qos

_AMOUNT = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?)([KMGTP]?)", re.IGNORECASE)
# The limits and flags that are not modelled.
_ACCOUNTING_LIMITS = "GrpTRES GrpTRESMins GrpTRESRunMins GrpWall MaxTRESMins"
_OF_QOS = dict.fromkeys(f"{_ACCOUNTING_LIMITS} MaxTRESPA MaxTRESRunMinsPA MaxTRESRunMinsPU".split(), ())
_OF_ASSOCIATION = dict.fromkeys(f"{_ACCOUNTING_LIMITS} MaxTRES MaxTRESPerNode MaxWall".split(), ())
# A limit on the number of jobs stops a lone job only if it is 0.
_JOB_COUNTS = "GrpJobs GrpSubmit MaxJobs MaxSubmit MaxJobsPU MaxSubmitPU MaxJobsPA MaxSubmitPA"
_QOS_FLAGS = "PartitionMaxNodes PartitionMinNodes PartitionTimeLimit RequiresReservation Relative"


def read_tres(text: str) -> dict[str, int] | None:
    """A list such as `cpu=8,mem=1.5T`, with memory in MiB; or None if it is malformed."""
    amounts = {}
    for name, _, amount in (each.rpartition("=") for each in text.split(",") if each):
        if not (name and (match := _AMOUNT.fullmatch(amount))):
            return None
        power = "KMGTP".index(match[2].upper()) + (-1 if name == "mem" else 1) if match[2] else 0
        amounts[name] = round(float(match[1]) * 1024**power)
    return amounts


def _job_counts(record: Record) -> dict[str, str]:
    return {key: "0" for key in _JOB_COUNTS.split() if record.values.get(key.lower()) == "0"}


def read_qos(record: Record) -> Qos:
    """One row of `sacctmgr show qos`."""
    flags = {each.lower() for each in record.names("Flags")}
    unmodelled = record.unmodelled(_OF_QOS) | _job_counts(record)
    unmodelled |= {flag: "" for flag in _QOS_FLAGS.split() if flag.lower() in flags}

    def limits(key: str) -> dict[str, int]:
        if key.lower() not in record.values:
            raise record.error("required", f"the column {key} is missing; run sacctmgr with no format=")
        if (amounts := read_tres(text := record.text(key) or "")) is None:
            raise record.error("invalid", f"{key}: {shown(text)} is not a list such as cpu=8,mem=64G")
        if "billing" in amounts:
            unmodelled[key] = f"billing={amounts['billing']}"
        return {name: amount for name, amount in amounts.items() if RESOURCE.fullmatch(name)}

    with record.blamed():
        return Qos(
            record.values["name"],
            deny_on_limit="denyonlimit" in flags,
            over_partition_qos="overpartqos" in flags,
            max_time=record.time("MaxWall"),
            max_per_job=limits("MaxTRES"),
            max_per_node=limits("MaxTRESPerNode"),
            max_per_user=limits("MaxTRESPU"),
            min_per_job=limits("MinTRES"),
            unmodelled=unmodelled,
        )


def read_associations(rows: list[Record], users: list[Record], cluster: str) -> list[Association]:
    """The users' associations on this cluster. Each takes on the limits of the accounts above it."""
    clusters = {row.values.get("cluster", "").lower() for row in rows}
    if cluster in clusters:
        rows = [row for row in rows if row.values.get("cluster", "").lower() == cluster]
    elif len(clusters) > 1:
        raise rows[0].error(
            "invalid", "has associations of several clusters, and ClusterName is none of them"
        )
    defaults = {row.values["user"]: row.values["def acct"] for row in users}
    accounts = {row.values["account"]: row for row in rows if not row.values["user"]}
    limits = {name: row.unmodelled(_OF_ASSOCIATION) | _job_counts(row) for name, row in accounts.items()}
    found: dict[tuple[str, str], Association] = {}
    for row in (row for row in rows if row.values["user"]):
        user, account = key = row.values["user"], row.values["account"]
        parents = _parents(account, accounts)
        unmodelled = dict(found[key].unmodelled) if key in found else {}
        for name in ("root", *reversed(parents), account):
            unmodelled |= {f"{limit} of account {name}": most for limit, most in limits.get(name, {}).items()}
        with row.blamed():
            found[key] = Association(
                user,
                account,
                row.names("QOS") or ["normal"],
                default_qos=row.text("Def QOS"),
                default=defaults.get(user) == account,
                parents=parents,
                unmodelled=unmodelled
                | row.unmodelled({**_OF_ASSOCIATION, "Partition": ()})
                | _job_counts(row),
            )
    return list(found.values())


def _parents(account: str, accounts: Mapping[str, Record]) -> list[str]:
    """The accounts above one, but for `root`. They are known only if sacctmgr was asked for `ParentName`."""
    parents: list[str] = []
    while account in accounts and len(parents) < 32:
        values = accounts[account].values
        if (account := values.get("parentname") or values.get("par name", "")) in ("", "root", *parents):
            break
        parents.append(account)
    return parents
