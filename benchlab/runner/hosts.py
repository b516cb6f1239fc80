"""A lab's agents while a run has them. They are put back however it ends."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from benchlab import calls
from benchlab.agents import (
    CALL_SECONDS,
    REBOOT_SECONDS,
    Agent,
    LeaseHolder,
    Reply,
    Request,
    together,
)
from benchlab.bundle import build_bundle
from benchlab.designs.capabilities import Capabilities
from benchlab.durations import format_seconds
from benchlab.errors import BenchlabError, LabIsTaken
from benchlab.experiments import Configuration
from benchlab.experiments.model import INSTRUMENT
from benchlab.model.plan import Variant
from benchlab.model.readings import HostFacts
from benchlab.roles import called
from benchlab.runner.delivery import check_answer, deliver, deliver_script
from benchlab.runner.heartbeat import SILENCE_SECONDS, Heartbeat
from benchlab.runner.lease import holding, is_dead, own_boot_id
from benchlab.runner.merge import merge_probes
from benchlab.runner.provision import provision
from benchlab.seam import Lab, Progress

RENEW_SECONDS = 60
PROBE_SECONDS_EACH = 60


@contextmanager
def hold_hosts(
    lab: Lab, run_id: str, trial_seconds: float, progress: Progress, *, take_over: bool = False
) -> Iterator["Hosts"]:
    with holding(run_id, trial_seconds + CALL_SECONDS + REBOOT_SECONDS) as holder:
        hosts = Hosts(lab, holder, progress, take_over)
        with hosts.heartbeat.beating(hosts.agents if lab.borrowed else ()):
            try:
                hosts.prepare()
                yield hosts
            except BaseException:
                try:
                    hosts.release()
                except BenchlabError as error:
                    progress(str(error))
                raise
            hosts.release()


class Hosts:
    def __init__(self, lab: Lab, holder: LeaseHolder, progress: Progress, take_over: bool) -> None:
        self.lab, self.holder, self.progress, self._take_over = lab, holder, progress, take_over
        hosts = {"server": lab.server, **lab.clients}
        self.agents = {name: Agent(host, lab.home, name) for name, host in hosts.items()}
        self.facts: dict[str, HostFacts] = {}
        self.heartbeat = Heartbeat(lambda host: self.call(host, calls.Renew(), RENEW_SECONDS))
        self._claimed: set[str] = set()
        self._rebooting_from: dict[str, str] = {}

    def call(self, host: str, request: Request[Reply], timeout: float = CALL_SECONDS) -> Reply:
        return self.agents[host].call(request, self.holder, timeout)

    def prepare(self) -> None:
        self.progress("Preparing the hosts: twrk and its servers are built unless they are there")
        bundle = build_bundle()
        jobs = {
            name: partial(provision, self.lab, agent, bundle, partial(self._claim, name))
            for name, agent in self.agents.items()
        }
        first = {"server": jobs.pop("server")()} if self.lab.shares_machine else {}
        self.facts = first | together(jobs)

    def install(self, variant: Variant) -> None:
        """Build the variant's server unless it is there, and start it once."""
        if (recipe := variant.recipe).digest is None:
            return
        name = f"{recipe.name} at {variant.revision.label}" if variant.revision else recipe.name
        if builder := self.lab.build_host:
            agent = Agent(builder.host, builder.home, code=builder.code)
            deliver(recipe, name, agent, None, self.progress)
        else:
            deliver(recipe, name, self.agents["server"], self.holder, self.progress)
        deliver_script(recipe, (self.agents[name] for name in self.lab.clients))
        request = calls.TryServer(recipe=variant.recipe_as_asked, address=self.lab.server_address)
        check_answer(name, self.call("server", request))

    def probe(self, host: str, configurations: Sequence[Configuration]) -> calls.Probed:
        request = calls.Probe(configurations=list(configurations), operator_boot_id=own_boot_id())
        return self.call(host, request, CALL_SECONDS + PROBE_SECONDS_EACH * len(configurations))

    def probe_clients(self, asked: Configuration) -> Configuration:
        """Return the configuration without the settings that any client cannot take."""
        probes = together({host: partial(self.probe, host, [asked]) for host in self.lab.clients})
        found = Capabilities([asked], merge_probes(list(probes.values())), INSTRUMENT.items())
        if not self.lab.shares_machine:
            for name, reason in found.refusals(asked).items():
                self.progress(f"The client goes without {name}: {reason}")
        return asked.without(found.refusals(asked))

    def boot_clients(self, wanted: Configuration) -> None:
        """A deployed client has had its kernel parameters since its first boot."""
        words = {
            name.removeprefix("boot.") + ("" if value is True else f"={value}")
            for name, value in wanted.boot_parameters.items()
        }
        # In turn, so that no reboot is still being started when a failure puts the hosts back.
        for host in self.lab.clients:
            if not words <= set(self.facts[host].command_line.split()):
                self.boot(host, wanted, afresh=False)

    def boot(self, host: str, configuration: Configuration, *, afresh: bool) -> bool:
        """Give the host the configuration's kernel parameters. Return whether it was rebooted."""
        request, name = calls.Stage(configuration=configuration), self.agents[host].host.name
        staged = self.call(host, request)
        if must_reboot := staged.needs_reboot or afresh:
            self.progress(f"Rebooting {name}")
            before, now = self.facts[host].kernel, self._reboot(host)
            if now != before:
                raise BenchlabError(
                    f"{name} rebooted into kernel {now} from {before}, so its "
                    "trials would not compare.\nStop its automatic updates, and start a new run."
                )
            # Only the running kernel can say whether it knows a parameter.
            staged = self.call(host, request)
        for each in staged.outcomes:
            if each.status == "failed" and each.name.startswith("boot."):
                raise BenchlabError(
                    f"In {configuration.name}, {each.name} failed: {each.detail}\n"
                    "Mend it, or leave that step out with --steps."
                )
        return must_reboot

    def release(self) -> None:
        if not self._claimed:
            return
        self.progress("Putting the hosts back")
        # One host's failure must not cut another's release short.
        answers = together({host: partial(self._release, host) for host in sorted(self._claimed)})
        if failures := " ".join(filter(None, answers.values())):
            remedy = "The original values are saved there, and the next run puts them back."
            if self.lab.borrowed:
                remedy += (
                    " A host that is out of reach puts itself back after "
                    f"{format_seconds(SILENCE_SECONDS)}."
                )
            raise BenchlabError(f"{failures}\n{remedy}")

    def _reboot(self, host: str) -> str:
        self._rebooting_from[host] = self.call(host, calls.Reboot()).boot_id
        try:
            kernel = self.agents[host].await_boot(self._rebooting_from[host])
        except BenchlabError:
            del self._rebooting_from[host]
            raise
        del self._rebooting_from[host]
        return kernel

    def _claim(self, host: str) -> None:
        other = self.call(host, calls.Claim()).held_by
        if other and (self._take_over or is_dead(other, self.holder)):
            self.progress(f"Taking {called(host)} over from an earlier run")
            other = self.call(host, calls.Claim(evict=other.token)).held_by
        if other:
            left = other.seconds_left
            if self.lab.borrowed:
                left = min(left, other.silence_seconds or left)
            raise LabIsTaken(
                f"Another run, by {other.operator}, is using {self.agents[host].host.name}.\n"
                f"Wait for it. If it has died, pass --take-over, or wait "
                f"{format_seconds(left + 59)}."
            )
        self._claimed.add(host)

    def _release(self, host: str) -> str | None:
        """Return what went wrong, if anything did."""
        agent = self.agents[host]
        try:
            if old_boot := self._rebooting_from.get(host):  # Ctrl-C came during a reboot.
                self.progress(f"Waiting for {agent.host.name} to finish its reboot")
                agent.await_boot(old_boot)
            answer = self.call(host, calls.Release())
            if answer.gave_up:
                self.progress(
                    f"{agent.host.name} heard nothing from this run for "
                    f"{format_seconds(SILENCE_SECONDS)}, and has put itself back"
                )
            if answer.needs_reboot:
                self.progress(f"Rebooting {agent.host.name} into its own kernel parameters")
                self._reboot(host)
                answer = self.call(host, calls.Release())
            for each in answer.outcomes:
                if each.status in ("failed", "needs-reboot"):
                    raise BenchlabError(f"{each.name}: {each.status}, {each.detail}")
        except BenchlabError as error:
            return f"{agent.host.name} may still be tuned: {str(error).splitlines()[0]}"
        return None
