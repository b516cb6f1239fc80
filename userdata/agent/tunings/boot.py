from __future__ import annotations

import platform
import re
from pathlib import Path
from typing import Any, Union

from agent import cpus, kernel, kernel_parameters, store
from agent.errors import AgentError, Unsupported
from agent.tunings import find_tuning
from agent.tunings.base import Host, Reading, Tuning
from agent.tunings.originals import Originals

Value = Union[str, bool]
"""A parameter's text; True if it stands alone, False if it is absent."""
GUARDS = re.compile(
    r"(no)?(mitigations|spec\w+|[pk]p?ti|mds|tsx\w*|l1tf|retbleed|srbds|smap|smep|kaslr)"
    r"|mmio_stale_data|gather_data_sampling|reg_file_data_sampling|indirect_target_selection"
    r"|selinux|enforcing|apparmor|security|lsm|audit|lockdown|\w*iommu\S*|init_on_\w+"
    r"|hardened_usercopy|randomize_kstack_offset|vmscape|tsa|ssbd"
)
# Another architecture's kernel shows these in /proc/cmdline too, and does nothing with them.
X86_ONLY = ("processor.max_cstate", "intel_idle.max_cstate")
# These are spelt rightly, so a kernel without them lacks a feature, and that stops no run.
OPTIONAL = (*X86_ONLY, "ipv6.disable")
BUILD_OPTIONS = {"selinux": "SECURITY_SELINUX_BOOTPARAM", "numa": "NUMA"}
# Every kernel that benchlab runs on has these, unless BUILD_OPTIONS says otherwise.
WELL_KNOWN = ("mitigations", *BUILD_OPTIONS)
SPELLING = "check its spelling in the kernel's admin-guide/kernel-parameters"
FAKE_NODES = re.compile(r"fake=(?:(\d+)(?::.*)?|.*)")
NO_EMULATION = "this kernel was built without CONFIG_NUMA_EMU, and would ignore numa=fake"
CHECK_EMULATION = f"""case $(zcat -f /proc/config.gz "/boot/config-$(uname -r)" 2>/dev/null) in
    "" | *CONFIG_NUMA_EMU=y*) ;;
    *) fail "{NO_EMULATION}" ;;
    esac"""
LOCAL_DISTANCE = "10"
SHELL = r"""booted_with() {
    tr ' ' '\n' </proc/cmdline | awk -F = -v key="$1" '$1 == key' | tail -n 1
}

kernel_finds() {
    { dmesg || :; journalctl --dmesg --boot --output=cat || :; } 2>/dev/null |
        grep 'Unknown .*command line param' | grep -Eq "[ \"]$1([ =\"]|\$)" && printf un
    echo known
}

kernel_parameter() {
    key=${1%%=*}
    [ ! -e "$kept/$key.set" ] || return 0
    if command -v grubby >/dev/null; then
        old=$(grubby --info=DEFAULT | sed -n 's/^args="\(.*\)"$/\1/p' | tr ' ' '\n' |
            awk -F = -v key="$key" '$1 == key { found = $0 } END { print found }')
        [ -z "$old" ] || on_undo_after_reboots grubby --update-kernel=ALL --args="$old"
        on_undo_after_reboots grubby --update-kernel=ALL --remove-args="$key"
        grubby --update-kernel=ALL --args="$1"
    else
        file=/etc/default/grub.d/zz-benchlab-export-$key.cfg
        on_undo_after_reboots update-grub
        on_undo_after_reboots rm -f "$file"
        mkdir -p "${file%/*}"
        echo "GRUB_CMDLINE_LINUX_DEFAULT=\"\$GRUB_CMDLINE_LINUX_DEFAULT $1\"" >"$file"
        update-grub
    fi
    on_undo_after_reboots rm -f "$kept/$key.set"
    touch "$kept/$key.set"
    echo "$1 needs a reboot. Apply again after it, since the rest lasts only until then."
}"""


class BootParameter(Tuning):
    """Any kernel parameter, such as boot.mitigations. Takes effect after a reboot."""

    name = "boot.*"
    takes = "text, or `true` for a parameter with no value"
    risk = (
        "`mitigations=off` lets code on the host read other processes' and the kernel's memory. "
        "benchlab cannot undo a parameter that keeps the host from booting."
    )
    undo = (
        "`grubby` puts the old value back, or the file `/etc/default/grub.d/zz-benchlab-KEY.cfg` "
        "is removed and `update-grub` is run. Then a reboot."
    )
    notes = (
        "A parameter that the kernel does not know [stops the run](#kernel-parameters). Try a new "
        "one in the `vm` or `aws` lab first."
    )
    persistent = True
    shell_functions = SHELL

    @property
    def _key(self) -> str:
        if not re.fullmatch(r"boot\.\w[\w.-]*", self.name):
            raise AgentError(f"{self.name!r} is not a kernel parameter; write it as in boot.nosmt")
        return self.name.partition(".")[2]

    @property
    def _drop_in(self) -> Path:
        return self.machine.path(f"/etc/default/grub.d/zz-benchlab-{self._key}.cfg")

    @property
    def _is_judged_in_log(self) -> bool:
        return kernel_parameters.is_judged_in_log(self._key)

    def read(self) -> Value:
        """What the next boot will get, from the boot loader's own entry."""
        if self.machine.has("grubby"):
            entry = re.search(r'^args="(.*)"$', self.machine.run("grubby", "--info=DEFAULT"), re.M)
        elif self.machine.has("update-grub"):
            entry = re.search(r"^\s*linux\s(.*)$", self.machine.read("/boot/grub/grub.cfg"), re.M)
        else:
            raise Unsupported("neither grubby nor update-grub manages this host's boot loader")
        if entry is None:
            raise AgentError("the boot loader has no default kernel entry")
        return self._value_in(entry[1])

    def target(self, value: Any) -> Value:
        if value is True:
            return True
        if value is False or not re.fullmatch(r"[\w.,:/+@=-]+", str(value)):
            raise self.bad_value(value, "true, or text with no spaces or quotes")
        return str(value)

    def check_allowed(self) -> None:
        super().check_allowed()
        if self._key.replace("-", "_") in X86_ONLY and platform.machine() != "x86_64":
            raise Unsupported(f"it is only for x86, and this host is {platform.machine()}")

    def check_value(self, value: Any) -> None:
        self.show(self.target(value))

    def check_possible(self, target: Value) -> None:
        # The second would keep the first one's value as the original, and put that back.
        for name in Originals(self.machine).states.keys() - {self.name}:
            other = find_tuning(self.machine, name)
            if isinstance(other, BootParameter) and other._key == self._key:
                raise AgentError(f"{name} sets {self._key}= too; use only one of them")
        if self._fakes_nodes(target) and kernel.option(self.machine, "NUMA_EMU") == "n":
            raise Unsupported(NO_EMULATION)
        option = BUILD_OPTIONS.get(self._key)
        if option and kernel.option(self.machine, option) == "n":
            raise Unsupported(f"this kernel was built without CONFIG_{option}, and would ignore it")
        if (self._key, target) == ("selinux", "0") and not self._would_run_selinux():
            raise Unsupported("SELinux is not running on this host")
        if kernel_parameters.lacks_dotted(self.machine, self._key):
            if kernel_parameters.folded(self._key) in OPTIONAL:
                raise Unsupported("this kernel has no such parameter")
            raise AgentError(
                f"neither this kernel nor its modules have a parameter {self._key}; {SPELLING}"
            )

    def _would_run_selinux(self) -> bool:
        """A kernel that has it makes this folder, unless it booted with selinux=0."""
        return self.machine.path("/sys/fs/selinux").is_dir() or not self.awaits_reboot("0")

    def check_effect(self, state: Value) -> None:
        self._check_boot_log(state)
        self._check_nodes(state)

    def _check_boot_log(self, state: Value) -> None:
        log = kernel_parameters.boot_log(self.machine)
        if log is None:
            # A parameter that the host came with is no change, so no step gets credit for it.
            is_ours = self.name in Originals(self.machine).states
            if is_ours and self._key not in WELL_KNOWN and self._is_judged_in_log:
                raise AgentError(
                    f"the kernel's log has lost the lines that say whether it knows {self._key}; "
                    'add "boot.log_buf_len" = "16M" to the experiment\'s baseline'
                )
        elif kernel_parameters.is_unknown(self.machine, log, self._key):
            raise AgentError(f"the kernel does not know {self.show(state)}; {SPELLING}")
        elif complaint := kernel_parameters.complaint_about_value(log, self._key):
            raise AgentError(f"the kernel refused {self.show(state)} ({complaint}); {SPELLING}")

    def _check_nodes(self, state: Value) -> None:
        fake = self._fakes_nodes(state)
        if not fake:
            return
        nodes = kernel.numa_nodes(self.machine)
        if fake[1]:
            asked = min(int(fake[1]), kernel.most_numa_nodes(self.machine) or int(fake[1]))
            # A hole in memory can make the last node too small, and it is then merged.
            is_split = max(asked - 1, min(asked, 2)) <= len(nodes) <= asked
        else:
            # Split by size. Only nodes that are cut from one real node are local to each other.
            distances = f"{kernel.NODE_FOLDER}/node{nodes[0]}/distance"
            is_split = (
                nodes[1:] != [] and self.machine.read(distances).split().count(LOCAL_DISTANCE) > 1
            )
        if not is_split:
            raise AgentError(
                f"the kernel booted with {self.show(state)}, but its NUMA nodes are "
                f"{cpus.format_list(nodes)}; see dmesg"
            )

    def write(self, state: Value) -> None:
        if self.machine.has("grubby"):
            change = f"--args={self.show(state)}" if state else f"--remove-args={self._key}"
            self.machine.run("grubby", "--update-kernel=ALL", change)
        else:
            # Last on the line, where it overrides the image's own value.
            variable = "GRUB_CMDLINE_LINUX_DEFAULT"
            store.write_text(self._drop_in, f'{variable}="${variable} {self.show(state)}"\n')
            self._update_grub()

    def restore(self, original: Value) -> None:
        if self.machine.has("grubby"):
            self.write(original)
        else:
            self._drop_in.unlink(missing_ok=True)
            self._update_grub()

    def is_restored(self, original: Value) -> bool:
        return not self._drop_in.exists() and super().is_restored(original)

    def awaits_reboot(self, state: Value) -> bool:
        return self._value_in(self.machine.read("/proc/cmdline")) != state

    def show(self, state: Value) -> str:
        if state is False:
            return "absent"
        return self._key if state is True else f"{self._key}={state}"

    def shell(self, value: Any, host: Host) -> str:
        return f"kernel_parameter {self.show(self.measured(value, host))}"

    def shell_readings(self, value: Any, host: Host) -> list[Reading]:
        state = self.measured(value, host)
        readings = [Reading(f"booted_with {self._key}", self.show(state))]
        if self._is_judged_in_log:
            readings.append(Reading(f"kernel_finds {self._key}", "known", "to this kernel"))
        if self._fakes_nodes(state):
            command = f"shows '[-,]' cat {kernel.NODE_FOLDER}/online"
            readings.append(Reading(command, "on", "splitting of nodes"))
        return readings

    def shell_check(self, value: Any, host: Host) -> str:
        return CHECK_EMULATION if self._fakes_nodes(self.measured(value, host)) else ""

    def measured(self, value: Any, host: Host) -> Value:
        """What it was on the host that was measured."""
        return self.target(value)

    def hazard(self, value: Any) -> str:
        is_on = str(value).partition(",")[0] in ("1", "auto", "full", "on")
        keeps_guard = is_on != (self._key in ("iommu.passthrough", "tsx"))
        if GUARDS.fullmatch(self._key.replace("-", "_")) and not keeps_guard:
            return "it turns off one of the kernel's defences"
        return ""

    def _fakes_nodes(self, state: Value) -> re.Match[str] | None:
        return FAKE_NODES.fullmatch(str(state)) if self._key == "numa" else None

    def _update_grub(self) -> None:
        self.machine.run("update-grub", timeout=300)

    def _value_in(self, command_line: str) -> Value:
        found: Value = False
        for word in command_line.split():
            key, equals, value = word.partition("=")
            if key == self._key:
                found = value if equals else True
        return found
