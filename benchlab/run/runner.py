"""Walks a plan's schedule on a lab, and leaves the hosts as they were."""

import uuid
from datetime import UTC, datetime
from functools import partial

from benchlab import __version__
from benchlab.agents import CALL_SECONDS, Json, together
from benchlab.errors import BenchlabError
from benchlab.experiment import Configuration
from benchlab.labs.seam import Lab, Progress
from benchlab.provision import agents_of, provision
from benchlab.run.folder import RunFolder
from benchlab.run.plan import Plan
from benchlab.run.record import record_trial

PATIENCE_SECONDS = 180
"""How long one host's agent waits for the other's."""
MOST_INVALID_IN_A_ROW = 4


def measure(lab: Lab, plan: Plan, folder: RunFolder, settings: Json, progress: Progress) -> None:
    runner = Runner(lab, plan, progress)
    progress("Preparing the hosts: twrk and tserve are built unless they are there")
    facts = provision(lab, runner.agents)
    folder.begin({**runner.description(), "settings": settings, "hosts": facts})
    try:
        runner.run_trials(folder)
    except BaseException:
        try:
            runner.release()
        except BenchlabError as error:
            progress(str(error))
        raise
    runner.release()


class Runner:
    def __init__(self, lab: Lab, plan: Plan, progress: Progress) -> None:
        self.lab, self.plan, self.progress = lab, plan, progress
        self.agents = agents_of(lab)
        self.id = uuid.uuid4().hex
        self.duration = plan.duration or lab.trial_seconds
        self._has_rebooted = False

    def description(self) -> Json:
        lab = self.lab
        return {
            "benchlab": __version__,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "lab": {"kind": lab.kind, "description": lab.description, "caveat": lab.caveat},
            "metric": "requests_per_cpu_second" if lab.shares_machine else "requests_per_second",
            "experiment": self.plan.experiment.model_dump(),
            "configurations": [
                {
                    **arm.configuration.model_dump(),
                    "description": arm.description,
                    "against": arm.against,
                }
                for arm in self.plan.arms
            ],
            "rounds": self.plan.rounds,
            "warmup_seconds": lab.warmup_seconds,
            "trial_seconds": self.duration,
            "seed": self.plan.seed,
        }

    def run_trials(self, folder: RunFolder) -> None:
        invalid_in_a_row = 0
        for number, group in self.plan.schedule():
            self._boot_into(group[0])
            for configuration in group:
                trial = record_trial(number, configuration.name, self.trial(configuration))
                folder.add_trial(trial)
                self.progress(f"Round {number}/{self.plan.rounds}  {_brief(trial)}")
                invalid_in_a_row = 0 if trial["valid"] else invalid_in_a_row + 1
                if invalid_in_a_row == MOST_INVALID_IN_A_ROW:
                    raise BenchlabError(
                        f"Stopped after {invalid_in_a_row} invalid trials in a row: "
                        f"{'; '.join(trial['reasons'])}\nMend that and run again."
                    )

    def release(self) -> None:
        self.progress("Putting the hosts back")
        # One host's failure must not cut the other's release short.
        answers = together({role: partial(self._release, role) for role in self.agents})
        if failures := [answer["failure"] for answer in answers.values() if answer]:
            raise BenchlabError(
                f"{' '.join(failures)}\n"
                "The original values are saved there, and the end of the next run puts them back."
            )

    def _release(self, role: str) -> Json:
        agent = self.agents[role]
        try:
            answer = agent.call("release", {"run": self.id})
            if answer["needs_reboot"]:
                self.progress(f"Rebooting {agent.host.name} into its own kernel parameters")
                agent.reboot()
                answer = agent.call("release", {"run": self.id})
            for each in answer["outcomes"]:
                if each["status"] in ("failed", "needs-reboot"):
                    raise BenchlabError(f"{each['name']}: {each['status']}, {each['detail']}")
        except BenchlabError as error:
            cause = str(error).splitlines()[0]
            return {"failure": f"{agent.host.name} may still be tuned: {cause}"}
        return {}

    def _boot_into(self, configuration: Configuration) -> None:
        server = self.agents["server"]
        staged = server.call("stage", {"run": self.id, "configuration": configuration.for_agent()})
        # Boots differ from each other, so two rounds must not share one.
        if staged["needs_reboot"] or self._has_rebooted:
            self.progress(f"Rebooting {server.host.name}")
            server.reboot()
            self._has_rebooted = True

    def trial(self, configuration: Configuration) -> dict[str, Json]:
        assert configuration.recipe
        shared = {
            "run": self.id,
            "token": uuid.uuid4().hex,
            "address": self.lab.server_address,
            "recipe": configuration.recipe.model_dump(),
            "load": self.plan.experiment.load.model_dump(),
            "warmup": self.lab.warmup_seconds,
            "duration": self.duration,
            "reply_timeout": self.lab.reply_timeout_seconds,
            "patience": PATIENCE_SECONDS,
        }
        sides = {"server": configuration, "client": self.plan.experiment.client()}
        return together(
            {
                role: partial(
                    self.agents[role].call,
                    "trial",
                    {**shared, "role": role, "configuration": side.for_agent()},
                    timeout=self.duration + CALL_SECONDS,
                )
                for role, side in sides.items()
            }
        )


def _brief(trial: Json) -> str:
    name = f"{trial['configuration']:9}"
    if not trial["valid"]:
        return f"{name} invalid: {'; '.join(trial['reasons'])}"
    return f"{name} {trial['requests_per_second']:11,.0f} requests/s"
