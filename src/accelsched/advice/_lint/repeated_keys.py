"""Lint: keys that a file gives twice, with different values."""

from collections import defaultdict
from collections.abc import Iterator

from accelsched.advice._lint.inputs import LintInput
from accelsched.findings import Finding
from accelsched.manifests._internal import Objects


def check_repeated_keys(inputs: LintInput, objects: Objects) -> Iterator[Finding]:
    """A finding for each, at its own line. It names an object unless its document is a list of several."""
    in_document = defaultdict(list)
    for ref, each in inputs.objects.items() if objects.repeated_keys else ():
        in_document[each.manifest.file].append(str(ref))
    for source, repeats in objects.repeated_keys.items():
        names = in_document[source]
        for repeat in repeats:
            if repeat.differs:
                yield Finding(
                    "repeated-key",
                    "warning",
                    "",
                    f"{repeat.cause}; kubectl takes the last value, and the other is lost",
                    "keep one of them, or merge the two",
                    object=names[0] if len(names) == 1 else "",
                    file=f"{repeat.file}:{repeat.line}",
                )
