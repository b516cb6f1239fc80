from __future__ import annotations

import errno
import os
import time
from typing import Any

from agent import cpus
from agent.errors import AgentError, Unsupported
from agent.interrupts import Origins
from agent.nic import QUEUE_INTERRUPT_ERE
from agent.tunings.base import Host, Reading, Switch
from agent.tunings.sysctl_values import bare_mask

MOVE_POLLS, MOVE_POLL_SECONDS = 10, 0.01
SHELL = r"""queue_interrupts() {
    device=$(readlink -f "/sys/class/net/$nic/device")
    while read -r irq label; do
        case $label in
        "$nic" | "$nic"-* | "${device##*/}"-*) ;;
        *) [ -f "$device/msi_irqs/$irq" ] || continue ;;
        esac
        echo "/proc/irq/$irq/smp_affinity_list"
    done <<END
$(awk -v nic="$nic" -v queue="$1" '{ sub(/:/, "", $1) }
    tolower($NF) ~ "PATTERN" queue "(@|$)" ||
    ($NF == nic && queue == 0) { print $1, $NF }' /proc/interrupts)
END
}

move_interrupt() { write "$1" "$2" && sleep 0.1; }

pin_queue() {
    files=$(queue_interrupts "$1")
    [ -n "$files" ] || fail "no interrupt of $nic's queue $1 is named in /proc/interrupts"
    for file in $files; do
        [ "$(cat "$file")" != "$2" ] || continue
        was=$(cat "${file%/*}/effective_affinity_list" 2>/dev/null) || was=
        put "$file" "$2"
        # The old mask alone would leave it where it is pinned.
        [ -z "$was" ] || on_undo move_interrupt "$file" "$was"
    done
}""".replace("PATTERN", QUEUE_INTERRUPT_ERE)


def measured_cores(host: Host) -> list[list[int]]:
    if not host["cores"]:
        raise AgentError(
            "the measured host began with hyperthreads off, so the run did not record where they "
            "are; turn them on there and measure again"
        )
    return [cpus.parse_list(core) for core in host["cores"]]


def require_shape(host: Host) -> str:
    """An earlier `apply` may have switched hyperthreads, so the script then counts cores."""
    cores, queues = measured_cores(host), host.get("found_queues", host["interface"]["queues"])
    if host.get("changes_cpus"):
        return f"require_cores {len(cores)} {queues:d}"
    return f"require_shape {sum(map(len, cores))} {queues:d}"


class Placement(Switch):
    """The state maps each interrupt or queue to a list of CPUs."""

    takes = "`true`"
    undo = "Each queue gets its old CPUs back."
    names_cpus = True

    def is_restored(self, original: dict[str, str]) -> bool:
        # The kernel leaves offline CPUs out of a mask that is written.
        return self.online_part(self.read()) == self.online_part(original)

    def online_part(self, state: dict[str, str]) -> dict[str, str]:
        online = set(cpus.online(self.machine))
        return {
            key: cpus.format_list(online.intersection(cpus.parse_list(listed)))
            for key, listed in state.items()
        }

    def check_value(self, value: Any) -> None:
        if value is not True:
            raise self.bad_value(value, "true, or leave it out to keep the host's own placement")

    def shares(self, value: Any, direction: str) -> list[list[int]]:
        self.check_value(value)
        return cpus.share_queues(cpus.online_cores(self.machine), self.nic.queues(direction))

    def shell_check(self, value: Any, host: Host) -> str:
        return require_shape(host)

    def measured_shares(self, host: Host) -> list[tuple[int, list[int]]]:
        return list(enumerate(cpus.share_queues(measured_cores(host), host["interface"]["queues"])))

    def show(self, state: dict[str, str]) -> str:
        return " ".join(f"{key}:{listed or 'any'}" for key, listed in state.items())


class QueueMasks(Placement):
    """A placement that is a CPU mask in a file of each queue."""

    mask_file: str
    """The path below the interface's `queues` folder, with `{}` for the queue's number."""

    def read_masks(self, queues: int) -> dict[str, str]:
        return {
            str(queue): cpus.format_list(cpus.parse_mask(self.machine.read(self._file(queue))))
            for queue in range(queues)
        }

    def write(self, state: dict[str, str]) -> None:
        for queue, listed in state.items():
            self.machine.write(self._file(int(queue)), cpus.format_mask(cpus.parse_list(listed)))

    def shell(self, value: Any, host: Host) -> str:
        return "\n".join(
            f"put {self._shell_file(queue)} {mask}" for queue, mask in self._masks(value, host)
        )

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [
            Reading(f"mask {self._shell_file(queue)}", bare_mask(mask), f"queue {queue}")
            for queue, mask in self._masks(value, host)
        ]

    def _masks(self, is_on: bool, host: Host) -> list[tuple[int, str]]:
        return [
            (queue, cpus.format_mask(share if is_on else []))
            for queue, share in self.measured_shares(host)
        ]

    def _file(self, queue: int) -> str:
        return f"{self.nic.folder}/queues/{self.mask_file.format(queue)}"

    def _shell_file(self, queue: int) -> str:
        return f'"/sys/class/net/$nic/queues/{self.mask_file.format(queue)}"'


class IrqAffinity(Placement):
    """Queue i's interrupt on CPU i; with fewer queues than CPUs, on separate cores."""

    name = "irq-affinity"
    risk = "Few connections, or uneven ones, can leave some CPUs idle and others full."
    notes = (
        "With fewer queues than CPUs, listeners are not chosen by CPU, since a worker with no "
        "queue would get no connections. Unsupported where the kernel places the interrupts "
        "itself. On x86 an interrupt may move only when it next fires, so after an undo an idle "
        "queue can stay on its pinned CPU; the next trial moves it in its warm-up."
    )
    undo = "Each interrupt is moved back to the CPU that it was on, and then gets its old mask."
    moves_by_itself = True
    shell_functions = SHELL

    def shell(self, value: Any, host: Host) -> str:
        return "\n".join(f"pin_queue {n} {share[0]}" for n, share in self.measured_shares(host))

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        return [
            Reading(f"queue_interrupts {n} | xargs -r sort -u", str(share[0]), f"queue {n}")
            for n, share in self.measured_shares(host)
        ]

    def read(self) -> dict[str, str]:
        # Not the effective affinity, which moves only at the next interrupt.
        return {
            str(number): cpus.format_list(cpus.parse_list(self.machine.read(self._file(number))))
            for number in self.nic.interrupts()
        }

    def target(self, value: Any) -> dict[str, str]:
        shares = self.shares(value, "rx")
        return {
            str(number): str(shares[queue % len(shares)][0])
            for number, queue in self.nic.interrupts().items()
        }

    def write(self, state: dict[str, str]) -> None:
        Origins(self.machine).keep(self.read())
        self.write_masks(state)

    def write_masks(self, masks: dict[str, str]) -> None:
        for number, listed in masks.items():
            try:
                self.machine.write(self._file(int(number)), listed)
            except AgentError as error:
                if str(error).endswith(os.strerror(errno.EIO)):
                    raise Unsupported(f"the kernel does not let interrupt {number} move") from None
                raise

    def displaced(self, masks: dict[str, str]) -> dict[str, str]:
        """Return the CPUs that interrupts have yet to go back to."""
        return Origins(self.machine).displaced(masks)

    def restore(self, original: dict[str, str]) -> None:
        # The old mask alone would leave each interrupt on the CPU that it was pinned to.
        masks = self._writable(original)
        self.write_masks(self.displaced(masks))
        for _ in range(MOVE_POLLS):
            if not self.displaced(masks):
                break
            time.sleep(MOVE_POLL_SECONDS)
        now = self.read()
        self.write_masks({irq: mask for irq, mask in masks.items() if now.get(irq) != mask})
        Origins(self.machine).forget_returned(masks)

    def is_restored(self, original: dict[str, str]) -> bool:
        return self._writable(self.read()) == self._writable(original)

    def _writable(self, state: dict[str, str]) -> dict[str, str]:
        """The kernel refuses a list with no online CPU, and itself widens one to all of them."""
        anywhere, online = cpus.format_list(cpus.online(self.machine)), self.online_part(state)
        return {number: listed if online[number] else anywhere for number, listed in state.items()}

    def _file(self, irq: int) -> str:
        return f"/proc/irq/{irq}/smp_affinity_list"


class Xps(QueueMasks):
    """On, CPU i sends on queue i; with fewer queues than CPUs, siblings share one."""

    name = "xps"
    takes = Switch.takes
    risk = "On, one busy CPU can fill its queue while others are empty. Off, CPUs share queues."
    notes = "Unsupported with one transmit queue, and in the local lab without root."
    host_wide = False
    live = True
    mask_file = "tx-{}/xps_cpus"

    def check_value(self, value: Any) -> None:
        Switch.target(self, value)

    def read(self) -> dict[str, str]:
        queues = self.nic.queues("tx")
        if queues < 2:
            raise Unsupported(f"{self.nic.name} has one transmit queue")
        return self.read_masks(queues)

    def target(self, value: Any) -> dict[str, str]:
        shares = enumerate(self.shares(value, "tx"))
        return {str(queue): cpus.format_list(share if value else []) for queue, share in shares}
