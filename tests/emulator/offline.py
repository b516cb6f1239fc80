"""Keeps cdk and boto3 off the network: a namespace with only loopback, and a fake account.

    with loopback_only():
        subprocess.run([...], env=os.environ | fake_account(tmp_path))

As a fixture, import `offline` into a conftest.py or a test module. It needs root.
"""

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

CLONE_NEWNET = 0x40000000
ENDPOINT = "http://127.0.0.1:4566"
REGION = "us-east-2"
# Any of these could lead a tool to a real account.
INHERITED_PREFIXES = ("AWS_", "CDK_")
PROXIES = ("http_proxy", "https_proxy", "all_proxy")


@contextlib.contextmanager
def loopback_only() -> Iterator[None]:
    """Moves this thread, with the threads and processes that it starts, to a new namespace."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as original:
        if libc.unshare(CLONE_NEWNET):
            cause = os.strerror(ctypes.get_errno())
            raise RuntimeError(f"No network namespace ({cause}). Run the tests as root.")
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            if libc.setns(original.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), "could not leave the network namespace")


def fake_account(folder: Path, endpoint: str = ENDPOINT) -> dict[str, str]:
    return {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "no-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "no-credentials"),
        "CDK_DISABLE_CLI_TELEMETRY": "true",
        "CDK_DISABLE_VERSION_CHECK": "true",
        "CDK_NOTICES": "false",
        "CDK_HOME": str(folder / "cdk-home"),
        "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
    }


@contextlib.contextmanager
def offline_account(folder: Path, endpoint: str = ENDPOINT) -> Iterator[None]:
    """Both of the above, with this process's own environment changed for the while."""
    with pytest.MonkeyPatch.context() as patch, loopback_only():
        for name in list(os.environ):
            if name.startswith(INHERITED_PREFIXES) or name.lower() in PROXIES:
                patch.delenv(name)
        for name, value in fake_account(folder, endpoint).items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def offline(tmp_path):
    with offline_account(tmp_path):
        yield
