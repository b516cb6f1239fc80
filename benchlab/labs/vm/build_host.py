"""Builds servers in the image's own root folder, at this machine's speed and with its network."""

import io
import os
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchlab.errors import BenchlabError
from benchlab.labs.process_host import ProcessHost
from benchlab.paths import USERDATA
from benchlab.seam import BuildHost, Completed, Host, Lab

# The guest's, so that a path that a build writes down holds there too.
HOME = Lab.home
CODE = "/mnt"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
# How this machine reaches a registry.
NETWORK_FILES = ("etc/resolv.conf", "etc/hosts", "etc/ssl/certs/ca-certificates.crt")
PROXIES = ("http_proxy", "https_proxy", "no_proxy")
ENTER = f"""
root=$1 code=$2
shift 2
mount --rbind /dev "$root/dev"
mount --rbind /proc "$root/proc"
mount --bind -o ro "$code" "$root{CODE}"
exec chroot "$root" "$@"
"""
UNPACK = 'cd "$1" && tar -xzf builds.tar.gz --numeric-owner && rm builds.tar.gz'
UNPACK_SECONDS = 600


class ImageRoot(ProcessHost):
    """After each command, the guest has every finished build."""

    name = "this machine, in the guests' Debian"

    def __init__(self, root: Path, guest: Host) -> None:
        self._root, self._guest = root, guest
        self._home = root / HOME.lstrip("/")
        self._sent: dict[Path, int] = {}

    def command_line(self, argv: Sequence[str]) -> list[str]:
        proxies = [f"{key}={value}" for key, value in os.environ.items() if key.lower() in PROXIES]
        environment = [f"PATH={PATH}", "HOME=/root", "DEBIAN_FRONTEND=noninteractive", *proxies]
        enter = ["unshare", "--mount", "sh", "-ec", ENTER, "sh", str(self._root), str(USERDATA)]
        return [*enter, "env", "-i", *environment, *argv]

    def run(
        self, argv: Sequence[str], *, timeout: float, stdin: str = "", private: bool = False
    ) -> Completed:
        done = super().run(argv, timeout=timeout, stdin=stdin)
        self.send_builds()
        return done

    def send_builds(self) -> None:
        changed_at = {path: path.lstat().st_ctime_ns for path in self._built()}
        news = [path for path, when in changed_at.items() if self._sent.get(path) != when]
        if not news:
            return
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
            for path in news:
                tar.add(path, path.relative_to(self._home), recursive=False)
        self._guest.put(f"{HOME}/builds.tar.gz", archive.getvalue())
        done = self._guest.run(["sh", "-c", UNPACK, "sh", HOME], timeout=UNPACK_SECONDS)
        if done.status:
            raise BenchlabError(f"Could not unpack a build on {self._guest.name}: {done.stderr}")
        self._sent = changed_at

    def _built(self) -> Iterator[Path]:
        for pristine in self._home.glob("servers/*/*.pristine"):
            for folder in (pristine.with_suffix(""), pristine):
                yield from (folder, *sorted(folder.rglob("*")))


def build_host_for(guest: Host, root: Path) -> BuildHost:
    for name in NETWORK_FILES:
        if Path("/", name).exists():
            # A link in the image could point at a file of this machine.
            (root / name).unlink(missing_ok=True)
            shutil.copyfile(Path("/", name), root / name)
    return BuildHost(ImageRoot(root, guest), HOME, CODE)
