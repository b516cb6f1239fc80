"""An Amazon Linux host with an ENA card, made of files and recording stand-ins for its programs.

Nothing here starts a real program or touches a real kernel file.
"""

import fnmatch
import re
import shutil
import subprocess
import uuid

from agent import cpus as cpu_sets
from agent.errors import AgentError, Unsupported
from agent.machine import Machine

SYSCTLS = {
    "vm/swappiness": "60",
    "vm/dirty_ratio": "20",
    "vm/watermark_scale_factor": "10",
    "net/core/somaxconn": "4096",
    "net/core/busy_poll": "0",
    "net/core/default_qdisc": "fq_codel",
    "net/ipv4/tcp_max_syn_backlog": "1024",
    "net/ipv4/tcp_congestion_control": "cubic",
    "net/ipv4/tcp_available_congestion_control": "reno cubic",
    "net/ipv4/tcp_allowed_congestion_control": "reno cubic",
    "net/ipv4/tcp_rmem": "4096\t131072\t6291456",
    "net/ipv4/neigh/default/gc_thresh1": "0",
    "net/ipv4/neigh/default/gc_interval": "30",
    "net/ipv4/neigh/default/gc_stale_time": "60",
}
PREINSTALLED = {"auditctl", "curl", "dnf", "ethtool", "grubby", "ip", "systemctl", "systemd-run"}
PREINSTALLED |= {"dmesg", "journalctl", "modinfo"}
KERNEL_PARAMETERS = {"ro", "console", "selinux", "quiet", "mitigations", "nosmt", "numa"}
UNITS = {
    "amazon-ssm-agent.service",
    "atd.service",
    "auditd.service",
    "benchlab-boot.service",
    "chronyd.service",
    "irqbalance.service",
    "refresh-policy-routes@ens5.timer",
    "sshd.service",
    "systemd-networkd.service",
    "systemd-resolved.service",
}
REPOSITORY = {
    "gcc": "gcc",
    "make": "make",
    "glibc-devel": "/usr/include/stdio.h",
    "liburing-devel": "/usr/include/liburing.h",
    "iproute-tc": "tc",
    "nftables": "nft",
    "bpftrace": "bpftrace",
    "htop": "htop",
    "lua-devel": "/usr/include/lauxlib.h",
    "iperf3": "iperf3",
    "iputils": "ping",
    "stress-ng": "stress-ng",
    "sysstat": "mpstat",
    "perf": "perf",
    "perf6.12": "perf",
    "perf6.18": "perf",
}
FIRST_QUEUE_IRQ = 28
MANAGEMENT_IRQ = 27
CPU_FOLDER = "/sys/devices/system/cpu"
RSS_ENTRIES = 128
UDP_FIELDS = {
    "s": "IP SA",
    "d": "IP DA",
    "f": "L4 bytes 0 & 1 [TCP/UDP src port]",
    "n": "L4 bytes 2 & 3 [TCP/UDP dst port]",
}


class Refusal(Exception):
    pass


class Crash(BaseException):
    pass


class FakeHost(Machine):
    def __init__(self, root, cpus=4, threads=2, queues=None, nic="ens5", kernel="6.12", tools=True):
        super().__init__(root / "opt/benchlab", root)
        self.cpus, self.threads, self.nic, self.kernel = cpus, threads, nic, kernel
        self.queue_count = queues or cpus
        self.programs = PREINSTALLED | ({"tc", "nft"} if tools else set())
        self.boot_arguments = ["ro", "console=ttyS0,115200n8", "selinux=1", "quiet"]
        self.commands = []
        self.changes = 0
        self.crash_at_change = None
        self.dnf_faults = []
        self.ignored = set()
        self.moves_at_once = True
        self.irqbalance_times = (0, 0)
        self.modules = {"sch_fq", "tcp_bbr"}
        self.config = {
            "NUMA": "y",
            "NUMA_EMU": "y",
            "SECURITY_SELINUX_BOOTPARAM": "y",
            "NODES_SHIFT": 6,
            "NET_SCH_FQ": "m",
            "NET_SCH_FQ_CODEL": "y",
        }
        self.reboot()

    def reboot(self):
        self.ethtool = {"adaptive-rx": "on", "rx-usecs": "20", "tx-usecs": "64", "gro": "on"}
        self.audit_enabled, self.audit_rules = 1, []
        self.tables = {}
        self.active = set(UNITS)
        self.root_qdisc, self.leaf_qdisc = None, "fq_codel"
        self.put("/proc/cmdline", " ".join(self.boot_arguments))
        self._log_the_boot()
        shutil.rmtree(self.path("/sys/fs/selinux"), ignore_errors=True)
        if "selinux=1" in self.boot_arguments:
            self.put("/sys/fs/selinux/enforce", 0)
        self.put("/proc/sys/kernel/random/boot_id", uuid.uuid4())
        self.put("/proc/sys/kernel/osrelease", f"{self.kernel}.40-63.114.amzn2023.x86_64")
        self.put("/run/systemd/system/.keep", "")
        self.put("/etc/hosts", "127.0.0.1 localhost")
        self._packet_sockets()
        for name, value in SYSCTLS.items():
            self.put(f"/proc/sys/{name}", value)
        self.rss, self.udp_hash = [n % self.queue_count for n in range(RSS_ENTRIES)], "sdfn"
        self._lay_out_kernel()
        self._lay_out_cpus()
        self._lay_out_nic()

    def put(self, name, text):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(f"{text}\n")

    def snapshot(self):
        """All that a tuning could change, read with none of the agent's code."""
        files = {
            str(path): path.read_text().split()
            for top in ("proc", "sys")
            for path in (self.root / top).rglob("*")
            if path.is_file() and path.name != "effective_affinity_list"
        }
        held = (
            self.ethtool,
            self.audit_enabled,
            self.audit_rules,
            self.tables,
            self.rss,
            self.udp_hash,
        )
        rest = (sorted(self.active), self.root_qdisc, self.leaf_qdisc, sorted(self.boot_arguments))
        return files, repr((held, rest))

    def _log_the_boot(self):
        lines = [f"Kernel command line: {' '.join(self.boot_arguments)}"]
        keys = {word: word.partition("=")[0] for word in self.boot_arguments}
        unknown = [w for w, key in keys.items() if "." not in key and key not in KERNEL_PARAMETERS]
        if unknown and self.kernel != "5.10":
            lines.append(
                f'Unknown kernel command line parameters "{" ".join(unknown)}", '
                "will be passed to user space."
            )
        self.ring_buffer, self.journal = lines, list(lines)
        self.put("/proc/1/cmdline", "\0".join(["init", *(w for w in unknown if "=" not in w), ""]))
        self.put("/proc/1/environ", "\0".join(["HOME=/", *(w for w in unknown if "=" in w), ""]))

    def _lay_out_kernel(self):
        self.put("/sys/module/ipv6/parameters/disable", 0)
        self.put(
            f"/lib/modules/{self.read('/proc/sys/kernel/osrelease')}/modules.builtin.modinfo",
            "processor.license=GPL\0processor.parmtype=max_cstate:uint\0",
        )
        config = "\n".join(f"CONFIG_{name}={value}" for name, value in self.config.items())
        self.put(f"/boot/config-{self.read('/proc/sys/kernel/osrelease')}", config)
        self.put("/proc/modules", "ena 163840 0 - Live")
        self.put("/proc/meminfo", "MemTotal:       10485760 kB")
        self.put("/proc/cpuinfo", "processor : 0")
        self.put("/etc/os-release", 'PRETTY_NAME="Amazon Linux 2023"')
        fake = re.search(r"numa=fake=(\d+)(M?)", self.read("/proc/cmdline"))
        nodes = 1
        if fake and "NUMA_EMU" in self.config and "numa" not in self.ignored:
            nodes = 10240 // int(fake[1]) if fake[2] else int(fake[1])
        self.put("/sys/devices/system/node/online", cpu_sets.format_list(range(nodes)))
        self.put("/sys/devices/system/node/node0/distance", " ".join(["10"] * nodes))
        for place, rp_filter in (("all", 0), (self.nic, 2)):
            self.put(f"/proc/sys/net/ipv4/conf/{place}/rp_filter", rp_filter)
            self.put(f"/proc/sys/net/ipv4/conf/{place}/accept_local", 0)

    def _lay_out_cpus(self):
        cores = self.cpus // self.threads
        self.put(f"{CPU_FOLDER}/present", f"0-{self.cpus - 1}")
        self.put(f"{CPU_FOLDER}/smt/control", "on" if self.threads > 1 else "notsupported")
        self.put("/proc/self/status", f"Cpus_allowed_list:\t0-{self.cpus - 1}")
        self.put("/sys/devices/system/cpu/online", f"0-{self.cpus - 1}")
        for cpu in range(self.cpus):
            siblings = ",".join(map(str, range(cpu % cores, self.cpus, cores)))
            self.put(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list", siblings)

    def _lay_out_nic(self):
        nic, device = f"/sys/class/net/{self.nic}", "/sys/devices/pci0000:00/0000:00:05.0"
        self.put(f"{nic}/ifindex", 2)
        labels = {24: "nvme0q0", MANAGEMENT_IRQ: "ena-mgmnt@pci:0000:00:05.0", 99: "ens6-Tx-Rx-0"}
        for queue in range(self.queue_count):
            labels[FIRST_QUEUE_IRQ + queue] = f"{self.nic}-Tx-Rx-{queue}"
            self.put(f"{nic}/queues/tx-{queue}/xps_cpus", "0")
            self.put(f"{nic}/queues/rx-{queue}/rps_cpus", "0")
            for name in ("limit", "limit_min"):
                self.put(f"{nic}/queues/tx-{queue}/byte_queue_limits/{name}", 0)
        lines = ["     " + " ".join(f"CPU{cpu}" for cpu in range(self.cpus))]
        for irq, label in sorted(labels.items()):
            lines.append(f" {irq}: {' 0' * self.cpus}  PCI-MSIX-0000:00:05.0   1-edge   {label}")
            self.put(f"/proc/irq/{irq}/smp_affinity_list", f"0-{self.cpus - 1}")
            self.put(f"/proc/irq/{irq}/effective_affinity_list", self.cpus - 1 - irq % 2)
            if irq not in (24, 99):
                self.put(f"{device}/msi_irqs/{irq}", "msix")
        self.put("/proc/interrupts", "\n".join([*lines, "NMI: 0 0 Non-maskable interrupts"]))
        self.put(
            "/proc/net/route",
            "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\n"
            "docker0\t000011AC\t00000000\t0001\t0\t0\t0\t0000FFFF\n"
            "ens6\t00000000\t0100000A\t0003\t0\t0\t522\t00000000\n"
            f"{self.nic}\t00000000\t0100000A\t0003\t0\t0\t512\t00000000",
        )
        if not self.path(f"{nic}/device").exists():
            self.path(f"{nic}/device").symlink_to(self.path(device))
            self.path(f"{device}/driver").symlink_to("../drivers/ena")

    def _packet_sockets(self, *extra):
        rows = ["sk RefCnt Type Proto Iface R Rmem User Inode", "0 3 3 88cc 2 1 0 192 1", *extra]
        self.put("/proc/net/packet", "\n".join(rows))

    def _count_change(self):
        self.changes += 1
        if self.changes == self.crash_at_change:
            raise Crash

    def write(self, name, text):
        if name.endswith("xps_cpus") and any(len(group) > 8 for group in text.split(",")):
            raise Unsupported("Value too large for defined data type")
        if name not in self.ignored:
            super().write(name, self._taken(name, text))
            if name.endswith("smp_affinity_list") and self.moves_at_once:
                self._move(name.split("/")[3])
        self._count_change()

    def fire(self, irq, count=1):
        """As on x86 with no IOMMU, the first one arrives on the old CPU, and then it moves."""
        lines = self.path("/proc/interrupts").read_text().splitlines()
        (row,) = (n for n, line in enumerate(lines) if line.startswith(f" {irq}:"))
        words = lines[row].split()
        for batch in (1, count - 1):
            column = 1 + int(self.read(f"/proc/irq/{irq}/effective_affinity_list"))
            words[column] = str(int(words[column]) + batch)
            self._move(irq)
        lines[row] = " " + " ".join(words)
        self.put("/proc/interrupts", "\n".join(lines))

    def _move(self, irq):
        """An interrupt stays where it is if its mask allows that."""
        effective = f"/proc/irq/{irq}/effective_affinity_list"
        mask = cpu_sets.parse_list(self.read(f"/proc/irq/{irq}/smp_affinity_list"))
        mask = [cpu for cpu in mask if cpu in cpu_sets.online(self)]
        if effective not in self.ignored and self.path(effective).exists():
            now = int(self.read(effective))
            self.put(effective, now if now in mask else mask[0])

    def _taken(self, name, text):
        """What the kernel makes of a write."""
        online = set(cpu_sets.online(self))
        if name.endswith("ps_cpus"):
            return cpu_sets.format_mask(online.intersection(cpu_sets.parse_mask(text)))
        if name.endswith("smp_affinity_list") and online.isdisjoint(cpu_sets.parse_list(text)):
            raise AgentError("Invalid argument")
        if name.endswith("smt/control"):
            self._leave_online(range(self.cpus // (1 if text == "on" else self.threads)))
        if name.endswith("default_qdisc") and text == "fq":
            self._load("sch_fq")
        if name.endswith("tcp_congestion_control") and text not in ("reno", "cubic"):
            self._load(f"tcp_{text}")
        return text

    def _leave_online(self, online):
        self.put(f"{CPU_FOLDER}/online", cpu_sets.format_list(online))
        for file in self.path("/proc/irq").glob("*/smp_affinity_list"):
            if set(online).isdisjoint(cpu_sets.parse_list(file.read_text())):
                file.write_text(cpu_sets.format_list(online))
            self._move(file.parent.name)

    def _load(self, module):
        if module not in self.modules:
            raise Unsupported("No such file or directory")

    def has(self, command):
        return command in self.programs

    def attempt(self, *argv, timeout=120):
        if argv[0] not in self.programs:
            raise Unsupported(f"{argv[0]} is not installed")
        self.commands.append(argv)
        try:
            output = getattr(self, f"_{argv[0].replace('-', '_')}")(*argv[1:])
        except Refusal as refusal:
            return subprocess.CompletedProcess(argv, 1, "", str(refusal))
        if output is None:
            self._count_change()
        return subprocess.CompletedProcess(argv, 0, output or "", "")

    # Each stand-in returns its output if it only reads, and None if it changes something.

    def _ethtool(self, flag, nic, *setting):
        assert nic == self.nic
        if flag == "--show-coalesce":
            return (
                "Adaptive RX: {adaptive-rx}  TX: n/a\nrx-usecs: {rx-usecs}\nrx-frames: n/a\n"
                "rx-usecs-irq: n/a\n\ntx-usecs: {tx-usecs}\n".format_map(self.ethtool)
            )
        if flag == "--show-features":
            return f"rx-checksumming: on\ngeneric-receive-offload: {self.ethtool['gro']}\n"
        if "rxfh" in flag or "nfc" in flag:
            return self._rss(flag, *setting)
        name, value = setting
        assert name in self.ethtool
        if name not in self.ignored:
            self.ethtool[name] = value
        return None

    def _rss(self, flag, rule=None, *values):
        if flag == "--show-rxfh-indir":
            rows = "".join(
                f"{first:5}: {''.join(f' {queue:5}' for queue in self.rss[first : first + 8])}\n"
                for first in range(0, len(self.rss), 8)
            )
            return (
                f"RX flow hash indirection table for ens5 with {self.queue_count} RX ring(s):\n"
                + (rows or "Operation not supported\n")
                + "RSS hash key:\n55:03:12:91:77:40:08:64\nRSS hash function:\n    toeplitz: on\n"
            )
        if flag == "--show-nfc":
            title = "UDP over IPV4 flows use these fields for computing Hash flow key:"
            return "\n".join([title, *map(UDP_FIELDS.get, self.udp_hash), ""])
        if flag == "--config-nfc":
            self.udp_hash = values[1]
        elif rule == "weight":
            assert sum(map(int, values)) == RSS_ENTRIES
            self.rss = [queue for queue, weight in enumerate(values) for _ in range(int(weight))]
        elif "rss" not in self.ignored:
            count = self.queue_count if rule == "default" else int(values[0])
            self.rss = [entry % count for entry in range(RSS_ENTRIES)]
        return None

    def _grubby(self, *arguments):
        if arguments == ("--info=DEFAULT",):
            return f'index=0\nkernel="/boot/vmlinuz"\nargs="{" ".join(self.boot_arguments)}"\n'
        assert arguments[0] == "--update-kernel=ALL"
        action, _, word = arguments[1].partition("=")
        key = word.partition("=")[0]
        kept = [each for each in self.boot_arguments if each.partition("=")[0] != key]
        self.boot_arguments = [*kept, word] if action == "--args" else kept
        return None

    def _dmesg(self):
        return "".join(f"[    0.012345] {line}\n" for line in self.ring_buffer)

    def _journalctl(self, *_arguments):
        return "".join(f"{line}\n" for line in self.journal)

    def _modinfo(self, _flag, module):
        if module != "nf_conntrack":
            raise Refusal(f"modinfo: ERROR: Module {module} not found.")
        return "acct:Enable connection tracking flow accounting. (bool)\n"

    def _auditctl(self, flag, value=None):
        if flag == "-s":
            return f"enabled {self.audit_enabled}\nfailure 1\n"
        if flag == "-l":
            return "\n".join(f"-a {rule}" for rule in self.audit_rules) or "No rules"
        if flag == "-e":
            self.audit_enabled = int(value)
        elif flag == "-A":
            self.audit_rules.insert(0, value)
        else:
            self.audit_rules.remove(value)
        return None

    def _nft(self, *words):
        script = " ".join(words)
        if script == "list tables":
            return "".join(f"table {name}\n" for name in self.tables)
        verb, name = re.match(r"(\w+ )?table (\S+ \S+)", script).groups()
        if verb == "list ":
            return self.tables[name]
        if verb == "delete ":
            del self.tables[name]
        else:
            self.tables[name] = "flags dormant" if "dormant" in script else "awake"
        return None

    def _tc(self, _qdisc, action, _dev, nic, _root=None, kind=None):
        assert nic == self.nic
        if action == "show":
            if self.root_qdisc:
                return f"qdisc {self.root_qdisc} 8001: root refcnt 2\n"
            leaves = (f"qdisc {self.leaf_qdisc} 0: parent :{n}" for n in range(self.queue_count))
            return "\n".join(["qdisc mq 0: root", *leaves])
        if action == "delete" and not self.root_qdisc:
            raise Refusal("Error: Cannot delete qdisc with handle of zero.")
        self.root_qdisc, self.leaf_qdisc = kind, self.read("/proc/sys/net/core/default_qdisc")
        return None

    def _systemctl(self, action, *arguments):
        units = [each for each in arguments if not each.startswith("-")]
        if action == "list-units":
            found = [unit for each in units for unit in fnmatch.filter(self.active, each)]
            return "".join(f"{unit} loaded active running Some unit\n" for unit in found)
        if action == "show" and units == ["irqbalance.service"]:
            times = zip(("Active", "Inactive"), self.irqbalance_times)
            return "".join(f"{state}EnterTimestampMonotonic={s * 10**6}\n" for state, s in times)
        if action == "show":
            return "4242\n" if units[0] in self.active else "0\n"
        if action in ("cat", "is-active", "stop") and not set(units) <= self.active:
            raise Refusal(f"Unit {units[0]} not loaded.")
        if action == "stop":
            self.active -= set(units)
            if "benchlab-packet-socket.service" in units:
                self._packet_sockets()
        elif action == "start":
            self.active |= set(units)
        else:
            return ""
        return None

    def _systemd_run(self, _collect, unit, *_command):
        self.active.add(unit.partition("=")[2])
        if "packet-socket" in unit:
            self._packet_sockets("0 3 3 0003 2 1 0 0 2")

    def _curl(self, *_arguments):
        return ""

    def _dnf(self, action, *arguments):
        assert (action, arguments[0]) == ("install", "-y")
        if self.dnf_faults:
            raise Refusal(self.dnf_faults.pop(0))
        names = [each for each in arguments if not each.startswith(("-", "/"))]
        if "--setopt=strict=0" in arguments:
            names = [name for name in names if name in REPOSITORY]
        if unknown := [name for name in names if name not in REPOSITORY]:
            raise Refusal(f"Error: Unable to find a match: {' '.join(unknown)}")
        for proof in map(REPOSITORY.get, names):
            if proof.startswith("/"):
                self.put(proof, "")
            else:
                self.programs.add(proof)
