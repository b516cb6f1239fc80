"""Readies a host to serve files with the options `transport` and `content`."""

from __future__ import annotations

import mmap
from collections.abc import Callable, Mapping
from pathlib import Path

from agent.errors import AgentError, Unsupported
from agent.files import bandwidth, certificate, instance_store, ktls, page_cache
from agent.files.content import Content, in_words
from agent.files.pattern import MIB
from agent.machine import Machine

HOT_SHARE_OF_MEMORY, MOST_HOT_BYTES, MOST_HOT_BYTES_IF_SHARED = 1 / 16, 1024 * MIB, 256 * MIB
CACHES_OF_COLD_CONTENT = 4
MOST_CACHED = 0.4
"""The largest share of cold content that may fit in the page cache."""


def transport_of(options: Mapping[str, str]) -> str:
    return options.get("transport", "plain")


def content_of(options: Mapping[str, str]) -> str:
    return options.get("content", "memory")


class ServedFiles:
    """The content and the certificate that a file server needs, and their page cache."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.folder = machine.home.absolute() / "files"
        self._held_aside: mmap.mmap | None = None

    @property
    def environment(self) -> list[str]:
        """Return the variables that tell the server where its files are."""
        return [
            f"FILES_ROOT={self.folder / 'root'}",
            f"TLS_CERTIFICATE={self.folder / 'tls' / certificate.CERTIFICATE}",
            f"TLS_KEY={self.folder / 'tls' / certificate.KEY}",
        ]

    def content(self, name: str) -> Content:
        return Content(self.folder / "root", name)

    def refusals(self, options: Mapping[str, str]) -> dict[str, str]:
        """Provide what each option needs, and return the reason for each that fails."""
        providers: dict[str, Callable[[str], None]] = {
            "transport": self._provide_transport,
            "content": self._provide_content,
        }
        refused = {}
        for name in providers.keys() & options.keys():
            try:
                providers[name](options[name])
            except Unsupported as error:
                refused[name] = str(error)
        return refused

    def provide(self, options: Mapping[str, str]) -> None:
        self._provide_transport(transport_of(options))
        self._provide_content(content_of(options))

    def settle(self, options: Mapping[str, str]) -> None:
        """Puts memory in the same state before each trial, whatever ran before it."""
        bandwidth.measure_once(self.machine)
        content = self.content(content_of(options))
        if content.name != "disk":
            page_cache.load(content.files)
            return
        self._held_aside = page_cache.empty_and_limit(self.machine)
        if (room := page_cache.room(self.machine)) > MOST_CACHED * content.size:
            raise AgentError(
                f"the page cache can still hold {in_words(room)} of {in_words(content.size)} of "
                "content, as memory is too fragmented to hold aside; reboot the server"
            )
        page_cache.fill(self.machine, content.files[0].resolve().parent)

    def _provide_transport(self, transport: str) -> None:
        if transport == "ktls":
            ktls.provide(self.machine)
        if transport != "plain":
            certificate.provide(self.machine, self.folder / "tls")

    def _provide_content(self, name: str) -> None:
        machine = self.machine
        stores: list[Path] = [self.folder / "store"]
        if name == "disk":
            page_cache.check_can_limit(machine)
            size = CACHES_OF_COLD_CONTENT * page_cache.room_when_limited(machine)
            stores = instance_store.mount_all(machine, self.folder / "disks") or stores
            _require_disk(machine, stores[0])
            self.content(name).provide(size, stores)
        else:
            most = MOST_HOT_BYTES if machine.host_wide else MOST_HOT_BYTES_IF_SHARED
            size = min(int(page_cache.memory(machine)["MemTotal"] * HOT_SHARE_OF_MEMORY), most)
            self.content(name).provide(size, stores, margin=size)


def _require_disk(machine: Machine, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    kind = machine.run("stat", "--file-system", "--format=%T", str(folder)).strip()
    # ZFS has a cache of its own, which the limit would starve.
    if kind in ("tmpfs", "ramfs", "zfs"):
        raise Unsupported(f"{folder} is on {kind}, not behind the page cache; mount a disk there")
