"""Reads a host's tuning from the kernel and the system's own tools, without the agent."""

from tests.vm.guests import sh

SYSCTLS = (
    "vm.swappiness",
    "vm.dirty_ratio",
    "net.core.somaxconn",
    "net.ipv4.tcp_max_syn_backlog",
    "net.core.busy_poll",
    "net.core.default_qdisc",
    "net.ipv4.tcp_congestion_control",
    "net.ipv4.neigh.default.gc_thresh1",
    "net.ipv4.neigh.default.gc_interval",
    "net.ipv4.neigh.default.gc_stale_time",
)
FIND_NIC = "nic=$(ip route show default | cut -d ' ' -f 5)"
PROBES = {
    **{name: f"cat /proc/sys/{name.replace('.', '/')}" for name in SYSCTLS},
    "next boot": r"grep -m 1 '^\s*linux' /boot/grub/grub.cfg | grep -o 'mitigations=\w*'",
    "audit": "auditctl -s | grep ^enabled",
    "audit rules": "auditctl -l",
    "irqbalance": "systemctl is-active irqbalance",
    "interrupt CPUs": r"""
        for irq in $(awk -F : '/virtio.*-(in|out)put\./ { print $1 }' /proc/interrupts)
        do cat /proc/irq/$irq/smp_affinity_list; done""",
    "XPS masks": "cat /sys/class/net/$nic/queues/tx-*/xps_cpus",
    "qdiscs": "tc qdisc show dev $nic | cut -d ' ' -f 2",
    "byte limits": "cat /sys/class/net/$nic/queues/tx-*/byte_queue_limits/limit_min",
    "GRO": "ethtool -k $nic | awk '/^generic-receive-offload/ { print $2 }'",
    "nftables": "nft list tables",
    "sockets that see every packet": """awk '$4 == "0003"' /proc/net/packet | wc -l""",
}


def read_tuning(guest):
    lines = [f"echo $({probe})" for probe in PROBES.values()]
    output = sh(guest, "\n".join([FIND_NIC, "echo start", *lines, "echo end"]))
    return dict(zip(PROBES, output.splitlines()[1:-1], strict=True))


def read_server(guest):
    """The command line and the /proc status of the unit's main process."""
    command, *status = sh(
        guest,
        r"""cd /proc/$(systemctl show --value -p MainPID benchlab-server.service)
        xargs -0 <cmdline; cat status""",
    ).splitlines()
    fields = (line.partition(":") for line in status)
    return {"command": command, **{name: value.strip() for name, _, value in fields}}


def assert_tuned(guest, expected):
    # Where irqbalance runs, the interrupts' CPUs are its business.
    found = read_tuning(guest)
    assert {name: found[name] for name in expected} == expected
