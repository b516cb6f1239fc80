"""A stand-in for AWS's amazon-ssm-agent.deb: a unit of that name, which does nothing."""

import subprocess
import tempfile
from pathlib import Path

from tests.vm.deployed import SSM_AGENT_PATH

PATH = f"{SSM_AGENT_PATH}/debian_amd64/amazon-ssm-agent.deb"
UNIT = """\
[Service]
ExecStart=/bin/sleep infinity

[Install]
WantedBy=multi-user.target
"""
FILES = {
    "DEBIAN/control": """\
Package: amazon-ssm-agent
Version: 0
Architecture: amd64
Maintainer: benchlab <benchlab@example.invalid>
Description: a stand-in for tests
""",
    "usr/lib/systemd/system/amazon-ssm-agent.service": UNIT,
}


def build():
    with tempfile.TemporaryDirectory() as folder:
        root, package = Path(folder, "root"), Path(folder, "package.deb")
        for name, text in FILES.items():
            (root / name).parent.mkdir(parents=True)
            (root / name).write_text(text)
        subprocess.run(["dpkg-deb", "--build", root, package], check=True, capture_output=True)
        return package.read_bytes()
