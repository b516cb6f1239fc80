"""Deploys a lab, through whatever the user agrees to: another zone, no group, other hosts."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from benchlab.aws.clock import REAL_TIME, Clock
from benchlab.aws.commands import command_line
from benchlab.aws.errors import cause_of
from benchlab.aws.session import Session
from benchlab.aws.stack import READY, find_stack, require_lab
from benchlab.errors import BenchlabError
from benchlab.labs.aws import WITHOUT_GROUP, reach_lab
from benchlab.lifecycle import cdk
from benchlab.lifecycle.consoles import Consoles
from benchlab.lifecycle.down import delete_stack
from benchlab.lifecycle.failures import Failure, Kind, failure_since, newest_event
from benchlab.lifecycle.preflight.zones import zones_offering
from benchlab.lifecycle.round_trip import NORMAL_US, round_trip_us
from benchlab.seam import Progress
from benchlab.settings import Settings

EXPLANATIONS = {
    Kind.FREE_PLAN: (
        "This account is on AWS's free plan, which has no type that a lab can use",
        "Upgrade it to a paid plan in the Billing console.",
    ),
    Kind.QUOTA: (
        "The region's vCPU quota is too small",
        "End other instances, or ask for more: benchlab plan gives the figure and the command.",
    ),
    Kind.UNVERIFIED: (
        "AWS is still verifying this account for the region",
        "Try again when its email has come.",
    ),
    Kind.UNSUPPORTED_ZONE: (
        "The zone does not offer one of the types",
        "Set zone, or choose a subnet, from the zones that benchlab plan lists.",
    ),
    Kind.CAPACITY: (
        "EC2 has no capacity for the lab in this zone just now",
        "Try again later, or with another zone, --region or preset.",
    ),
    Kind.HOST: (
        "A host could not be set up",
        "To read its /var/log/benchlab.log, run npx cdk deploy --no-rollback in a clone.",
    ),
    Kind.SILENT_HOST: (
        "A host never said that it was ready",
        "Check that its subnet can reach S3. In a clone, npx cdk deploy --no-rollback keeps it.",
    ),
    Kind.OTHER: ("The deploy failed", "Mend that, and run benchlab up again."),
}


@dataclass
class Launch:
    session: Session
    settings: Settings
    progress: Progress
    agree_to_move: Callable[[str], bool]
    agree_to_relaunch: Callable[[str], bool]
    agree_to_ungroup: Callable[[str], bool]
    clock: Clock = REAL_TIME
    _full_zones: set[str] = field(default_factory=set)

    def run(self) -> float | None:
        """Returns the round trip in microseconds, if it could be measured."""
        while True:
            self._deploy()
            round_trip = self._round_trip()
            if round_trip is None or round_trip <= NORMAL_US[1]:
                return round_trip
            self.progress(
                "That is slower. Other hosts may be closer together, though another type or "
                "driver can have a longer round trip on any pair."
            )
            if not self.agree_to_relaunch("Delete this lab and launch another, with a new ttl?"):
                self.progress(f"To try other hosts: {self._command('down')}, then up again.")
                return round_trip
            self._delete()

    def _deploy(self) -> None:
        first_zone = self.settings.zone
        while failure := self._attempt():
            cause, remedy = EXPLANATIONS[failure.kind]
            if zone := self._next_zone(failure):
                self.progress(f"{cause}: {failure.reason}")
                if not self.agree_to_move(f"Try {zone}?"):
                    raise BenchlabError(
                        f"{cause}.\nTry the next one with -c zone={zone}. {self._aftermath()}"
                    )
                self._start_again(zone=zone)
                self.progress(
                    f"Trying {zone}. Give later deploys -c zone={zone}, or the lab moves."
                )
            elif self._may_drop_group(failure):
                self._full_zones.clear()
                self._start_again(zone=first_zone, placement_group=False)
                self.progress(
                    f"Trying {first_zone or 'the first zone'} again, without the group. "
                    "Give later deploys -c placement_group=false, or the hosts are replaced."
                )
            else:
                raise BenchlabError(f"{cause}: {failure.reason}\n{remedy} {self._aftermath()}")

    def _may_drop_group(self, failure: Failure) -> bool:
        if failure.kind is not Kind.CAPACITY or not self.settings.placement_group:
            return False
        self.progress(
            "No zone that the lab can use has room for its hosts in one placement group. EC2 may "
            f"have room for them apart, with -c placement_group=false.\n{WITHOUT_GROUP}"
        )
        return self.agree_to_ungroup("Try a less accurate lab, without the group?")

    def _start_again(self, **changes: object) -> None:
        stack = find_stack(self.session, self.settings.name)
        if stack and stack.status not in READY:
            self._delete()
        self.settings = self.settings.model_copy(update=changes)

    def _attempt(self) -> Failure | None:
        name = self.settings.name
        # Again, since the plan only warns where it could not look.
        if stack := find_stack(self.session, name):
            require_lab(stack)
        before = newest_event(self.session, name)
        consoles = Consoles(self.session, name)
        try:
            with consoles.watched():
                if cdk.deploy(self.session, self.settings):
                    return None
        except KeyboardInterrupt:
            self.progress(f"\nThe deploy may go on in AWS. To end it: {self._command('down')}")
            raise
        try:
            failure = failure_since(self.session, name, before)
        except BenchlabError as error:
            raise BenchlabError(
                f"cdk stopped, and the lab's state is unknown. {error} "
                f"It may be running; to end it: {self._command('down')}"
            ) from error
        for host in failure.silent_hosts if failure else ():
            self.progress(consoles.describe(host))
        return failure or Failure(Kind.OTHER, "cdk's reason is above.")

    def _next_zone(self, failure: Failure) -> str | None:
        if failure.kind is not Kind.CAPACITY or self.settings.subnet_id:
            return None
        zones: dict[str, str] = {}
        with suppress(BenchlabError):
            zones = zones_offering(self.session, set(self.settings.instance_types.values()))
        self._full_zones.add(failure.zone or self.settings.zone or next(iter(zones), ""))
        self._full_zones.add(self.settings.zone or "")
        left = [id_ for id_, name in zones.items() if not {id_, name} & self._full_zones]
        return min(left, key=lambda id_: zones[id_] not in failure.suggested_zones, default=None)

    def _aftermath(self) -> str:
        stack = find_stack(self.session, self.settings.name)
        if stack is None or stack.status in ("ROLLBACK_COMPLETE", "REVIEW_IN_PROGRESS"):
            return "Nothing is running."
        if stack.status in READY:
            return f"The lab still runs, perhaps to another deadline: {self._command('status')}"
        return f"The lab is {stack.status} and may be billing; to end it: {self._command('down')}"

    def _round_trip(self) -> float | None:
        if self.settings.tuning == "unsafe":
            self.progress("No round-trip check: unsafe delays every interrupt, and so every ping.")
            return None
        try:
            with reach_lab(self.session, self.settings.name, self.progress, self.clock) as lab:
                each = " from each client; the slowest counts" if lab.more_clients else ""
                self.progress(f"Timing the round trip for ten seconds{each}")
                found = round_trip_us(lab)
        except BenchlabError as error:
            self.progress(f"The lab is up, but its round trip is unchecked. {cause_of(error)}")
            return None
        low, high = NORMAL_US
        self.progress(f"Round trip: {found:.0f} us. The published work saw {low} to {high} us.")
        return found

    def _delete(self) -> None:
        if stack := find_stack(self.session, self.settings.name):
            delete_stack(self.session, stack, self.progress, self.clock)

    def _command(self, verb: str) -> str:
        return command_line(self.session, self.settings.name, verb)
