"""Calls to the agent: one JSON object in, one out."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, as_completed
from contextlib import suppress
from dataclasses import dataclass
from threading import Thread
from typing import Any, ClassVar, Generic, TypeVar, cast

from pydantic import ValidationError

from benchlab.errors import BenchlabError
from benchlab.paths import USERDATA
from benchlab.record import Record
from benchlab.redaction import without_secrets
from benchlab.roles import role_of
from benchlab.seam import Completed, Host

Json = dict[str, Any]
Reply = TypeVar("Reply", bound=Record)
Result = TypeVar("Result")
CALL_SECONDS = 600
# Bare metal can take twenty minutes.
REBOOT_SECONDS = 1500


class Request(Record, Generic[Reply]):
    """A subclass names its call and its reply: `class Stage(Request[Staged], call="stage")`."""

    call: ClassVar[str]
    reply: ClassVar[type[Record]]

    def __init_subclass__(cls, call: str = "", **others: Any) -> None:
        super().__init_subclass__(**others)
        if call:
            cls.call, (cls.reply,) = call, cls.__pydantic_generic_metadata__["args"]


class LeaseHolder(Record):
    """The run that has a host. An older agent may answer with fewer of these fields."""

    run: str
    token: str
    operator: str
    locks: str = ""
    """The folder on the operator's machine that has the locks of its runs."""
    seconds: float = 0
    """How long a host waits for the run's next call before it counts the run as dead."""
    silence_seconds: float | None = None
    """The same for a borrowed host, which gets a heartbeat between the calls."""
    seconds_left: float = 0


class Booted(Record):
    boot_id: str
    settled: bool
    kernel: str


class HasBooted(Request[Booted], call="booted"):
    pass


@dataclass(frozen=True)
class Agent:
    host: Host
    home: str
    name: str = "server"
    code: str | None = None
    """The folder that holds the agent, if it is not in its home."""

    def call(
        self,
        request: Request[Reply],
        holder: LeaseHolder | None = None,
        timeout: float = CALL_SECONDS,
    ) -> Reply:
        sent = request.model_dump() | {"host": self.name, "role": role_of(self.name)}
        sent["holder"] = holder and holder.model_dump(exclude={"seconds_left"})
        code, where = self.code or f"{self.home}/src", f"On {self.host.name}: "
        agent = ["env", "-C", code, "python3", "-m", "agent", "--home", self.home]
        done = self.host.run(
            [*agent, "call", request.call],
            stdin=json.dumps(sent),
            timeout=timeout,
            private=without_secrets(sent) != sent,
        )
        try:
            return cast(Reply, request.reply.model_validate(_answer(done, where)))
        except ValidationError as error:
            first = error.errors()[0]
            fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            raise BenchlabError(f"{where}the agent's answer is not as expected ({fault})") from None

    def await_boot(self, old_boot: str) -> str:
        """Returns the kernel's release, when another boot has finished starting up."""
        deadline = time.monotonic() + REBOOT_SECONDS
        time.sleep(5)
        while time.monotonic() < deadline:
            # A host that is going down or coming up fails in many ways.
            with suppress(BenchlabError):
                now = self.call(HasBooted(), timeout=30)
                if now.boot_id != old_boot and now.settled:
                    return now.kernel
            time.sleep(2)
        raise BenchlabError(
            f"{self.host.name} was not back {REBOOT_SECONDS // 60} minutes after its reboot. "
            "Look at its console."
        )


def ask_local_agent(name: str, request: Mapping[str, Any]) -> Json:
    """For the calls that need no lab."""
    done = subprocess.run(
        [sys.executable, "-B", "-m", "agent", "call", name],
        cwd=USERDATA,
        input=json.dumps(request),
        capture_output=True,
        text=True,
    )
    return _answer(Completed(done.returncode, done.stdout, done.stderr), "")


def together(calls: Mapping[str, Callable[[], Result]]) -> dict[str, Result]:
    """Runs the calls at once. The first failure, or Ctrl-C, does not wait for the others."""

    def settle(call: Callable[[], Result], future: Future[Result]) -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    futures: dict[str, Future[Result]] = {name: Future() for name in calls}
    for name, call in calls.items():
        Thread(target=settle, args=(call, futures[name]), daemon=True).start()
    for future in as_completed(futures.values()):
        future.result()
    return {name: future.result() for name, future in futures.items()}


def _answer(done: Completed, where: str) -> Json:
    if done.status:
        lines = done.stderr.strip().splitlines()
        raise BenchlabError(where + (lines[-1] if lines else f"exit status {done.status}"))
    # A login script on the user's own machine may print lines of its own first.
    try:
        answer: Json = json.loads(done.stdout.strip().rpartition("\n")[2])
    except ValueError:
        raise BenchlabError(f"{where}the agent's answer is not JSON: {done.stdout!r:.80}") from None
    return answer
