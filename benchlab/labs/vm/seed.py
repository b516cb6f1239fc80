"""The NoCloud volume that gives a guest its name, address, login key and user data."""

import json
from pathlib import Path

from benchlab.labs.vm.addresses import CLOUD_ADDRESS, PREFIX_LENGTH, mac_address
from benchlab.labs.vm.tools import run_tool


def write_seed(folder: Path, name: str, address: str, public_key: str, user_data: str) -> Path:
    interface = {
        "match": {"macaddress": mac_address(address)},
        "addresses": [f"{address}/{PREFIX_LENGTH}"],
        # It leads nowhere, but a host finds its interface by the default route.
        "routes": [{"to": "0.0.0.0/0", "via": CLOUD_ADDRESS}],
    }
    files = {
        "meta-data": json.dumps(
            {"instance-id": name, "local-hostname": name, "public-keys": [public_key]}
        ),
        "network-config": json.dumps({"version": 2, "ethernets": {"primary": interface}}),
        "user-data": user_data,
    }
    for file_name, text in files.items():
        (folder / file_name).write_text(text)
    seed = folder / "seed.iso"
    run_tool("genisoimage", "-quiet", "-V", "cidata", "-J", "-r", "-o", seed, *files, cwd=folder)
    return seed
