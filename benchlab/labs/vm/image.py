"""Builds a recipe's disk and apt repository once, and keeps them in the cache."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from benchlab import system_packages
from benchlab.labs.vm.boot_disk import write_disk
from benchlab.labs.vm.recipe import EARLY_FILES, ENABLED_UNITS, MASKED_UNITS, SUITE, Recipe
from benchlab.labs.vm.tools import run_tool
from benchlab.paths import cache_folder
from benchlab.seam import Progress

BUILD_TOOLS = {
    "mmdebstrap": "mmdebstrap",
    "mke2fs": "e2fsprogs",
    "apt-ftparchive": "apt-utils",
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
}
DOWNLOADS = "var/cache/offered"
APT_SOURCES = "etc/apt/sources.list"
NO_SERVICES = "usr/sbin/policy-rc.d"
# The build's mounts and processes end with it, however it or the operator ends.
CONTAINED = (
    *("setpriv", "--pdeathsig", "KILL"),
    *("unshare", "--mount", "--pid", "--kill-child", "--mount-proc"),
)


@dataclass(frozen=True)
class Image:
    folder: Path

    @property
    def disk(self) -> Path:
        return self.folder / "disk.img"

    @property
    def repository(self) -> Path:
        return self.folder / "repository"

    @property
    def build_root(self) -> Path:
        return self.folder / "build-root"


def cached_image(recipe: Recipe, progress: Progress) -> Image:
    images = cache_folder().resolve() / "images"
    images.mkdir(parents=True, exist_ok=True)
    image = Image(images / recipe.key)
    with FileLock(images / f"{recipe.key}.lock"):
        if not image.folder.exists():
            progress("Building the Debian 13 guest image (first use only, a few minutes)")
            partial = images / f"{recipe.key}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            # Private, since it holds a root file system's setuid programs.
            partial.mkdir(mode=0o700)
            try:
                build_image(recipe, Image(partial))
                partial.rename(image.folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return image


def build_image(recipe: Recipe, image: Image) -> None:
    system_packages.require(BUILD_TOOLS)
    root, early = image.folder / "root", image.folder / "early"
    _write_files(early, EARLY_FILES)
    _install_debian(recipe, root, early)
    _make_repository(root / DOWNLOADS, image.repository)
    debians_sources = (root / APT_SOURCES).read_text()
    _write_files(root, recipe.files)
    run_tool("chroot", root, "systemctl", "enable", *ENABLED_UNITS)
    run_tool("chroot", root, "systemctl", "mask", *MASKED_UNITS)
    for host_key in root.glob("etc/ssh/ssh_host_*"):
        host_key.unlink()
    write_disk(root, image.disk)
    if recipe.keeps_root:
        _write_files(root, {APT_SOURCES: debians_sources, NO_SERVICES: "#!/bin/sh\nexit 101\n"})
        (root / NO_SERVICES).chmod(0o755)
        root.rename(image.build_root)
    else:
        shutil.rmtree(root)
    shutil.rmtree(early)


def _install_debian(recipe: Recipe, root: Path, early: Path) -> None:
    download = ["apt-get", "install", "--yes", "--download-only", "--no-install-recommends"]
    download += ["-o", f"Dir::Cache::archives=/{DOWNLOADS}", *recipe.offered]
    run_tool(
        *CONTAINED,
        *("mmdebstrap", "--mode=root", "--variant=minbase", "--architectures=amd64"),
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "locale", "man")),
        f"--include={','.join(recipe.installed)}",
        f"--essential-hook=sync-in {early.name} /",
        f'--customize-hook=mkdir "$1/{DOWNLOADS}" && chroot "$1" {shlex.join(download)}',
        *(SUITE, root),
        cwd=early.parent,
    )


def _make_repository(downloads: Path, repository: Path) -> None:
    repository.mkdir()
    for package in downloads.glob("*.deb"):
        # apt writes a version's epoch as %3a, which a URL would have to escape again.
        package.rename(repository / package.name.replace("%", "_"))
    shutil.rmtree(downloads)
    (repository / "Packages").write_text(
        run_tool("apt-ftparchive", "packages", ".", cwd=repository)
    )
    (repository / "Release").write_text(run_tool("apt-ftparchive", "release", ".", cwd=repository))


def _write_files(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # A link in the image could point at a file of this machine.
        path.unlink(missing_ok=True)
        path.write_text(text)
