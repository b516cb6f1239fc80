"""Errors that reach the user as a cause and a remedy, with no traceback."""

from collections.abc import Sequence


class BenchlabError(Exception):
    """The work failed."""

    exit_status = 1


class BadInput(BenchlabError):
    """A setting, flag or file is wrong, and nothing was started."""

    exit_status = 2


class HostUnreachable(BenchlabError):
    """A command did not reach its host or did not end in time, as during a reboot."""


class LabIsTaken(BenchlabError):
    """Another run is using the hosts."""


class ServerFailed(BenchlabError):
    """The server under test could not be built or started. The lab itself is sound."""

    def __init__(self, cause: str, last_lines: Sequence[str] = (), body: str | None = None) -> None:
        """Only the cause is stored in a run, since a server's output may hold secrets."""
        message = with_last_lines(cause, last_lines)
        if body and repr(body) not in cause:
            message += f"\n{wrong_body_line(body)}"
        super().__init__(message)
        self.cause = cause


class BuildFailed(ServerFailed):
    pass


class NoSuchRevision(BadInput):
    exit_status = 5


class NotARepository(BadInput):
    exit_status = 6


def wrong_body_line(body: str) -> str:
    return f"The wrong reply began {body!r}. The run's folder does not keep that in full."


def with_last_lines(cause: str, lines: Sequence[str]) -> str:
    if not lines:
        return cause
    return "\n".join([f"{cause} Its last lines:", *(f"  | {line}" for line in lines)])
