"""Binds the data path's card to DPDK and reserves huge pages for it, and undoes both."""

from __future__ import annotations

import re
from contextlib import suppress

from agent import data_path
from agent.errors import AgentError, Unsupported
from agent.machine import Machine
from agent.nic import Nic
from agent.package_manager import PackageManager
from agent.tunings.interface import DataPath

PCI = "/sys/bus/pci"
PCI_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
HUGE_PAGES = "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"
PAGES, PAGES_FOR_A_QUEUE = 128, 16


def card_of(machine: Machine) -> str:
    """Return the data card's PCI address, never that of the interface the lab is reached by."""
    nic, chosen = Nic(machine), data_path.chosen(machine).load()
    if chosen.get("mac") and machine.read(f"{nic.folder}/address") == chosen["mac"]:
        # virtio has a device of its own below the card.
        for part in reversed(machine.path(f"{nic.folder}/device").resolve().parts):
            if PCI_ADDRESS.fullmatch(part):
                return part
    raise Unsupported("DPDK needs a PCI card of its own, and this lab has none")


def bind(machine: Machine, queues: int) -> str:
    """Return the card's PCI address. If this fails halfway, `unbind` still undoes it."""
    card, nic = card_of(machine), Nic(machine)
    uio_driver = _load_uio_driver(machine, nic.driver)
    pages = int(machine.read(HUGE_PAGES))
    data_path.dpdk_record(machine).save(card=card, driver=_driver_of(machine, card), pages=pages)
    _reserve(machine, pages + PAGES + PAGES_FOR_A_QUEUE * queues)
    machine.run("ip", "link", "set", nic.name, "down")
    _set_driver(machine, card, uio_driver, override=uio_driver)
    return card


def unbind(machine: Machine) -> None:
    """Give the card back to the kernel. The process that used it must have ended."""
    binding = data_path.dpdk_record(machine).load()
    if not binding:
        return
    machine.write(HUGE_PAGES, str(binding["pages"]))
    if _driver_of(machine, binding["card"]) == binding["driver"]:
        # It never left, but it may be down, and only a new interface is configured afresh.
        machine.write(f"{PCI}/drivers/{binding['driver']}/unbind", binding["card"])
    _set_driver(machine, binding["card"], binding["driver"], override="")
    data_path.dpdk_record(machine).delete()
    DataPath(machine, DataPath.name).await_up()


def _driver_of(machine: Machine, card: str) -> str | None:
    link = machine.path(f"{PCI}/devices/{card}/driver")
    return link.resolve().name if link.exists() else None


def _set_driver(machine: Machine, card: str, driver: str, override: str) -> None:
    machine.write(f"{PCI}/devices/{card}/driver_override", override)
    if old := _driver_of(machine, card):
        machine.write(f"{PCI}/drivers/{old}/unbind", card)
    machine.write(f"{PCI}/drivers/{driver}/bind", card)


def _reserve(machine: Machine, pages: int) -> None:
    machine.write(HUGE_PAGES, str(pages))
    if int(machine.read(HUGE_PAGES)) < pages:
        machine.write("/proc/sys/vm/drop_caches", "3")
        with suppress(Unsupported):
            machine.write("/proc/sys/vm/compact_memory", "1")
        machine.write(HUGE_PAGES, str(pages))
    if (got := int(machine.read(HUGE_PAGES))) < pages:
        raise AgentError(f"DPDK needs {pages} huge pages of 2 MiB, and the kernel found {got}")


def _load_uio_driver(machine: Machine, driver: str) -> str:
    """Load a driver that hands a card to user space. Debian's vfio would need an IOMMU."""
    if driver != "ena":
        machine.run("modprobe", "uio_pci_generic")
        return "uio_pci_generic"
    if machine.attempt("modinfo", "igb_uio").returncode:
        headers = f"linux-headers-{machine.read('/proc/sys/kernel/osrelease')}"
        PackageManager(machine).install([headers, "dpdk-kmods-dkms"], pauses=(2, 10))
    # Without write combining ENA sends at a fraction of its rate.
    machine.run("modprobe", "igb_uio", "wc_activate=1")
    return "igb_uio"
