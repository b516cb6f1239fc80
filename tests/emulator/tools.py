"""Installs the emulator and the cdk command on first use. Call these while still online."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"


def emulator_python() -> Path:
    pins, folder = Path(__file__).with_name("requirements.txt"), CACHE / "emulator"
    python = folder / "bin/python"
    _install_once(
        pins,
        folder,
        [sys.executable, "-m", "venv", "--clear", folder],
        [python, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "-r", pins],
    )
    return python


def cdk_command() -> Path:
    folder = ROOT / "node_modules"
    _install_once(ROOT / "package-lock.json", folder, ["npm", "ci", "--no-audit", "--no-fund"])
    return folder / ".bin/cdk"


def _install_once(pins: Path, folder: Path, *commands: list) -> None:
    stamp = folder / f".installed-{hashlib.sha256(pins.read_bytes()).hexdigest()[:16]}"
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists():
            return
        for command in commands:
            assert shutil.which(command[0]), f"These tests need {command[0]}. Install it."
            subprocess.run(command, cwd=ROOT, check=True)
        stamp.touch()
