"""What tests/vm/readback.py finds on a guest in each configuration."""

STOCK = {
    "vm.swappiness": "60",
    "vm.dirty_ratio": "20",
    "net.core.somaxconn": "4096",
    "net.ipv4.tcp_max_syn_backlog": "128",
    "net.core.busy_poll": "0",
    "net.core.default_qdisc": "fq_codel",
    "net.ipv4.tcp_congestion_control": "cubic",
    "net.ipv4.neigh.default.gc_thresh1": "128",
    "net.ipv4.neigh.default.gc_interval": "30",
    "net.ipv4.neigh.default.gc_stale_time": "60",
    "next boot": "",
    "audit": "enabled 1",
    "audit rules": "No rules",
    "irqbalance": "active",
    "XPS masks": "1 2",
    "qdiscs": "mq fq_codel fq_codel",
    "byte limits": "0 0",
    "GRO": "on",
    "nftables": "",
    "sockets that see every packet": "0",
}
COMMON = {
    **STOCK,
    "vm.swappiness": "0",
    "vm.dirty_ratio": "80",
    "net.core.somaxconn": "2048",
    "net.ipv4.tcp_max_syn_backlog": "10000",
}
CLIENT = {
    **COMMON,
    "next boot": "mitigations=off",
    "irqbalance": "inactive",
    "interrupt CPUs": "0 0 1 1",
}
APPLICATION_STEP = {
    **COMMON,
    "net.core.default_qdisc": "pfifo_fast",
    "qdiscs": "mq pfifo_fast pfifo_fast",
    "nftables": "table ip benchlab",
    "sockets that see every packet": "1",
}
EXTREME = {
    **COMMON,
    "net.core.busy_poll": "1",
    "net.core.default_qdisc": "noqueue",
    "net.ipv4.tcp_congestion_control": "reno",
    "next boot": "mitigations=off",
    "audit rules": "-a never,task",
    "irqbalance": "inactive",
    "interrupt CPUs": "0 0 1 1",
    "qdiscs": "mq noqueue noqueue",
    "byte limits": "1879048192 1879048192",
    "GRO": "off",
}
UNSAFE = {
    **EXTREME,
    "net.ipv4.neigh.default.gc_interval": "300",
    "net.ipv4.neigh.default.gc_stale_time": "300",
}
