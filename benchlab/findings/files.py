"""Whether large files were served in the way that the variant says."""

from collections.abc import Iterator

from benchlab.findings.rules import Evidence, Hit, rule
from benchlab.model.trial import Effect

LEAST_READ_IF_COLD, MOST_READ_IF_HOT = 0.5, 0.02
"""From disk, of what was sent. A cold trial's cache starts with none and holds a quarter."""


def _ran_with(seen: Evidence, option: str, value: str) -> bool:
    is_files = seen.manifest.experiment.protocol == "files"
    return is_files and seen.has_ended and seen.replies["server"].options.get(option) == value


@rule(
    Effect.fault,
    "kTLS fell back to user space: TlsTxSw and TlsTxDevice rose by less than one a connection; "
    "the tls module may be missing, the cipher may be CBC, or nginx or OpenSSL may lack kTLS",
)
def ktls_fell_back(seen: Evidence) -> Iterator[Hit]:
    sessions = seen.counters["server"].get("ktls_sessions", 0)
    if _ran_with(seen, "transport", "ktls") and sessions < seen.trial.connections:
        yield Hit("server", sessions, seen.trial.connections)


@rule(
    Effect.fault,
    "the kernel encrypted connections in a trial of user-space TLS; openssl.cnf may turn KTLS "
    "on, or another program may use it",
)
def ktls_unwanted(seen: Evidence) -> Iterator[Hit]:
    if _ran_with(seen, "transport", "tls") and (count := seen.counters["server"]["ktls_sessions"]):
        yield Hit("server", count, 0)


@rule(Effect.fault, "under {threshold:.0%} of the cold content was read from disk")
def content_not_cold(seen: Evidence) -> Iterator[Hit]:
    if _ran_with(seen, "content", "disk"):
        # The count includes the warm-up's reads, which may be sent later.
        sent = seen.trial.bytes_per_second * seen.trial.duration_seconds
        if (read := seen.counters["server"]["disk_bytes"]) < LEAST_READ_IF_COLD * sent:
            yield Hit("server", read / sent, LEAST_READ_IF_COLD)


@rule(Effect.fault, "over {threshold:.0%} of the content in memory was read from disk")
def content_not_hot(seen: Evidence) -> Iterator[Hit]:
    sent, read = seen.trial.bytes_per_second, seen.counters["server"].get("disk_bytes_per_second")
    is_hot = seen.has_ended and not _ran_with(seen, "content", "disk")
    if is_hot and read and read > MOST_READ_IF_HOT * sent:
        yield Hit("server", read / sent, MOST_READ_IF_HOT)
