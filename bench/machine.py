"""The hardware, and the versions of what was measured."""

import os
import platform
import re
import subprocess
import tomllib
from collections.abc import Collection
from pathlib import Path

from bench.builds import BYPASS, BYPASS_SOURCE, NATIVE, NGINX, SOURCES


def describe(native: Path, parts: Collection[str]) -> dict[str, str]:
    cpu = dict(re.findall(r"^\s*(.+?):\s+(.*)", _output("env", "LC_ALL=C", "lscpu"), re.M))
    hardware = [cpu.get("Model name", "unknown CPU"), f"{os.cpu_count()} CPUs", platform.machine()]
    if "CPU family" in cpu:
        hardware[0] += f" (family {cpu['CPU family']}, model {cpu.get('Model')})"
    if "Hypervisor vendor" in cpu:
        hardware.append(f"under {cpu['Hypervisor vendor']}")
    mitigations = "off" if "mitigations=off" in Path("/proc/cmdline").read_text().split() else "on"

    versions = {name: _version(str(native / name), "--version") for name in NATIVE}
    versions["gcc"] = _version("gcc", "-dumpfullversion")
    if {"servers", "bulk-http", "bulk-https", "checks"} & set(parts):
        versions["nginx"] = _version(NGINX, "-v")
    if "servers" in parts:
        versions["may_minihttp"] = _locked_version("may_minihttp", SOURCES / "may_minihttp")
        versions["rustc"] = _version("rustc", "--version")
    if "bypass" in parts:
        versions["nginx"] = _version(str(BYPASS / "nginx"), "-v")
        versions["smoltcp"] = _locked_version("smoltcp", BYPASS_SOURCE)
        versions["rustc"] = _version("rustc", "--version")
    if "bulk-https" in parts:
        versions["OpenSSL"] = _version("openssl", "version")
    if {"generators", "bulk-http", "bulk-https"} & set(parts):
        versions["wrk"] = _version("wrk", "--version")
    if any(part.startswith(("precision", "agreement", "diff-")) for part in parts):
        versions["Go"] = _version("go", "version")
    if "agreement" in parts:
        versions["Node.js"] = _version("node", "--version")
    if "udp-generators" in parts:
        versions["dnsperf"] = _version("dnsperf", "-h")
    return {
        "Hardware": ", ".join(hardware),
        "Kernel": f"Linux {platform.release()}, mitigations {mitigations}",
        "Versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }


def _locked_version(crate: str, folder: Path) -> str:
    lock = tomllib.loads((folder / "Cargo.lock").read_text())
    return str(next(each["version"] for each in lock["package"] if each["name"] == crate))


def _version(*argv: str) -> str:
    found = re.search(r"\d+(\.\d+)+", _output(*argv))
    return found[0] if found else "missing"


def _output(*argv: str) -> str:
    try:
        done = subprocess.run(argv, capture_output=True, text=True)
    except OSError:
        return ""
    return done.stdout + done.stderr
