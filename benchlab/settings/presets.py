"""Named pairs of hosts. A preset is only defaults for other settings."""

PRESETS: dict[str, dict[str, str]] = {
    "classic": {"server_type": "c5n.xlarge", "client_type": "c5n.4xlarge"},
    "isolated-server": {
        "server_type": "c5n.9xlarge",
        "server_cpus": "2x2",
        "client_type": "c5n.4xlarge",
    },
    "isolated": {
        "server_type": "c5n.9xlarge",
        "server_cpus": "2x2",
        "client_type": "c5n.9xlarge",
        "client_cpus": "8x2",
    },
    "icelake": {"server_type": "c6in.xlarge", "client_type": "c6in.4xlarge"},
    "graviton": {"server_type": "c6gn.xlarge", "client_type": "c6in.4xlarge"},
}
