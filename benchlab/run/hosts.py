"""A lab's agents while a run has them. They are put back however it ends."""

import math
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from benchlab.agents import CALL_SECONDS, REBOOT_SECONDS, Agent, Json, together
from benchlab.bundle import build_bundle
from benchlab.durations import format_seconds
from benchlab.errors import BadInput, BenchlabError, LabIsTaken, with_last_lines, wrong_body_line
from benchlab.experiments import Configuration
from benchlab.experiments.model import INSTRUMENT
from benchlab.protocols import PROTOCOLS
from benchlab.roles import called, role_of
from benchlab.run.abilities import Abilities
from benchlab.run.fan_out import fan_out
from benchlab.run.heartbeat import SILENCE_SECONDS, Heartbeat
from benchlab.run.holder import holding, is_dead, own_boot_id
from benchlab.run.link import link_of
from benchlab.run.merge import merge_answers, merge_surveys
from benchlab.run.plan import Plan
from benchlab.run.provision import provision
from benchlab.run.record import Setting
from benchlab.run.replies import hidden_bodies
from benchlab.run.trial_requests import as_asked, trial_requests
from benchlab.seam import Lab, Progress
from benchlab.servers.delivery import check_answer, deliver, deliver_script

CALL_OFF_SECONDS = 30
RENEW_SECONDS = 60
SURVEY_SECONDS_EACH = 60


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
    def __init__(self, lab: Lab, holder: Json, progress: Progress, take_over: bool) -> None:
        self.lab, self.progress = lab, progress
        hosts = {"server": lab.server, **lab.clients}
        self.agents = {name: Agent(host, lab.home) for name, host in hosts.items()}
        self.facts: dict[str, Json] = {}
        self._holder, self._take_over = holder, take_over
        self.heartbeat = Heartbeat(lambda host: self._call(host, "renew", {}, RENEW_SECONDS))
        self._shown: set[str] = set()
        self._claimed: set[str] = set()
        self._rebooting_from: dict[str, str] = {}
        self._clients_are_booted = False

    @property
    def link(self) -> Json | None:
        return link_of(self.lab.rental, self.facts)

    def setting(self, plan: Plan) -> Setting:
        protocol = PROTOCOLS[plan.experiment.protocol]
        return Setting(
            self.lab.shares_machine,
            self.facts["server"]["softirq_is_apart"],
            protocol,
            self.link["gbps"] if self.link else math.inf,
            rate_leads=plan.metric(self.lab) == protocol.rate,
        )

    def prepare(self) -> None:
        self.progress("Preparing the hosts: twrk and its servers are built unless they are there")
        bundle = build_bundle()
        jobs = {
            name: partial(
                provision, self.lab, role_of(name), agent, bundle, partial(self._claim, name)
            )
            for name, agent in self.agents.items()
        }
        first = {"server": jobs.pop("server")()} if self.lab.shares_machine else {}
        self.facts = first | together(jobs)

    def install(self, plan: Plan) -> None:
        """Builds the server unless it is there, and starts it once."""
        if plan.recipe.digest is None:
            return
        workshop = self.lab.workshop
        builder = Agent(workshop.host, workshop.home, workshop.code) if workshop else None
        holder = None if builder else self._holder
        deliver(plan.recipe, builder or self.agents["server"], holder, self.progress)
        deliver_script(plan.recipe, (self.agents[name] for name in self.lab.clients))
        request = {"recipe": as_asked(plan, plan.recipe), "address": self.lab.server_address}
        check_answer(plan.recipe, self._call("server", "try-server", request))

    def fit(self, plan: Plan) -> Plan:
        connections, clients = plan.experiment.load.connections, self.lab.clients
        if connections < len(clients):
            raise BadInput(
                f"{len(clients)} clients cannot share the experiment's {connections} connections.\n"
                "Raise load.connections, or use fewer clients."
            )
        self.install(plan)
        self.progress("Trying each step once, to see what the hosts can take")
        on_server, on_client = plan.to_survey(), [plan.asked_of_client()]
        tried = {"server": on_server, **dict.fromkeys(clients, on_client)}
        found = together(
            {
                host: partial(
                    self._call,
                    host,
                    "survey",
                    {
                        "configurations": [each.for_agent() for each in configurations],
                        "operator_boot_id": own_boot_id(),
                    },
                    CALL_SECONDS + SURVEY_SECONDS_EACH * len(configurations),
                )
                for host, configurations in tried.items()
            }
        )
        server = Abilities(on_server, found["server"])
        on_all = merge_surveys([found[name] for name in clients])
        client = Abilities(on_client, on_all, optional=INSTRUMENT.items())
        if not self.lab.shares_machine:
            for name, reason in client.refusals(on_client[0]).items():
                self.progress(f"The client goes without {name}: {reason}")
        return plan.fitted(server, client, found["server"]["no_profiles"])

    def boot_into(self, configuration: Configuration, *, afresh: bool) -> bool:
        """Return whether it took a reboot."""
        return self._boot("server", configuration, afresh=afresh)

    def _boot_clients(self, wanted: Configuration) -> None:
        """Once in a run. A deployed client has had its kernel parameters since its first boot."""
        if self._clients_are_booted:
            return
        words = {
            name.removeprefix("boot.") + ("" if value is True else f"={value}")
            for name, value in wanted.boot_parameters.items()
        }
        # In turn, so that no reboot is still being started when a failure puts the hosts back.
        for host in self.lab.clients:
            if words and not words <= set(self.facts[host]["command_line"].split()):
                self._boot(host, wanted, afresh=False)
        self._clients_are_booted = True

    def _boot(self, host: str, configuration: Configuration, *, afresh: bool) -> bool:
        request, name = {"configuration": configuration.for_agent()}, self.agents[host].host.name
        staged = self._call(host, "stage", request)
        if must_reboot := bool(staged["needs_reboot"] or afresh):
            self.progress(f"Rebooting {name}")
            before, now = self.facts[host]["kernel"], self._reboot(host)
            if now != before:
                raise BenchlabError(
                    f"{name} rebooted into kernel {now} from {before}, so its "
                    "trials would not compare.\nStop its automatic updates, and start a new run."
                )
            # Only the running kernel can say whether it knows a parameter.
            staged = self._call(host, "stage", request)
        for each in staged["outcomes"]:
            if each["status"] == "failed" and each["name"].startswith("boot."):
                raise BenchlabError(
                    f"In {configuration.name}, {each['name']} failed: {each['detail']}\n"
                    "Mend it, or leave that step out with --steps."
                )
        return must_reboot

    def trial(
        self,
        plan: Plan,
        configuration: Configuration,
        seconds: float,
        *,
        profile: bool = False,
        rate: int | None = None,
    ) -> dict[str, Json]:
        """With a `rate`, in requests per second, the load is an open loop.

        Returns the answer of the `server`, and that of the `client` or of all clients as one.
        """
        self._boot_clients(plan.client)
        token = uuid.uuid4().hex
        parts = trial_requests(self.lab, plan, configuration, seconds, rate)
        shared = {"token": token, "profile": profile}
        timeout = seconds + plan.recipe.warmup_seconds + CALL_SECONDS * (1 + profile)
        answers = fan_out(
            {h: partial(self._play, h, shared | p, timeout) for h, p in parts.items()},
            lambda host: self._call(host, "call-off", {"token": token}, CALL_OFF_SECONDS),
        )
        self._show_private_output(answers.values(), f"{plan.recipe.name}/{configuration.name}")
        return {
            "server": answers.pop("server"),
            "client": merge_answers(answers, shares_machine=self.lab.shares_machine),
        }

    def release(self) -> None:
        if not self._claimed:
            return
        self.progress("Putting the hosts back")
        # One host's failure must not cut another's release short.
        answers = together({host: partial(self._release, host) for host in sorted(self._claimed)})
        if failures := [answer["failure"] for answer in answers.values() if answer]:
            remedy = "The original values are saved there, and the next run puts them back."
            if self.lab.borrowed:
                remedy += (
                    " A host that is out of reach puts itself back after "
                    f"{format_seconds(SILENCE_SECONDS)}."
                )
            raise BenchlabError(f"{' '.join(failures)}\n{remedy}")

    def _show_private_output(self, answers: Iterable[Json], name: str) -> None:
        """It goes to the terminal alone, since it may hold secrets, and is not repeated."""
        for answer in answers:
            found = {f"body of {name}": wrong_body_line(body) for body in hidden_bodies(answer)}
            if lines := answer.get("last_lines"):
                text = with_last_lines(f"In the next trial listed, {answer['error']}.", lines)
                found[text] = text
            for key in sorted(found.keys() - self._shown):
                self.progress(found[key])
            self._shown |= found.keys()

    def _call(self, host: str, name: str, request: Json, timeout: float = CALL_SECONDS) -> Json:
        request = {"role": role_of(host), "host": host, "holder": self._holder} | request
        return self.agents[host].call(name, request, timeout=timeout)

    def _play(self, host: str, request: Json, timeout: float) -> Json:
        with self.heartbeat.paused(host, request["warmup"] + request["duration"]) as silence:
            holder = self._holder | {"silence_seconds": silence}
            return self._call(host, "trial", request | {"holder": holder}, timeout)

    def _reboot(self, host: str) -> str:
        self._rebooting_from[host] = self._call(host, "reboot", {})["boot_id"]
        try:
            kernel = self.agents[host].await_boot(self._rebooting_from[host])
        except BenchlabError:
            del self._rebooting_from[host]
            raise
        del self._rebooting_from[host]
        return kernel

    def _claim(self, host: str) -> None:
        other = self._call(host, "claim", {"evict": None})["held_by"]
        if other and (self._take_over or is_dead(other, self._holder)):
            self.progress(f"Taking {called(host)} over from an earlier run")
            other = self._call(host, "claim", {"evict": other["token"]})["held_by"]
        if other:
            left = other["seconds_left"]
            if self.lab.borrowed:
                left = min(left, other.get("silence_seconds", left))
            raise LabIsTaken(
                f"Another run, by {other['operator']}, is using {self.agents[host].host.name}.\n"
                f"Wait for it. If it has died, pass --take-over, or wait "
                f"{format_seconds(left + 59)}."
            )
        self._claimed.add(host)

    def _release(self, host: str) -> Json:
        agent = self.agents[host]
        try:
            if old_boot := self._rebooting_from.get(host):  # Ctrl-C came during a reboot.
                self.progress(f"Waiting for {agent.host.name} to finish its reboot")
                agent.await_boot(old_boot)
            answer = self._call(host, "release", {})
            if answer.get("gave_up"):
                self.progress(
                    f"{agent.host.name} heard nothing from this run for "
                    f"{format_seconds(SILENCE_SECONDS)}, and has put itself back"
                )
            if answer["needs_reboot"]:
                self.progress(f"Rebooting {agent.host.name} into its own kernel parameters")
                self._reboot(host)
                answer = self._call(host, "release", {})
            for each in answer["outcomes"]:
                if each["status"] in ("failed", "needs-reboot"):
                    raise BenchlabError(f"{each['name']}: {each['status']}, {each['detail']}")
        except BenchlabError as error:
            cause = str(error).splitlines()[0]
            return {"failure": f"{agent.host.name} may still be tuned: {cause}"}
        return {}
