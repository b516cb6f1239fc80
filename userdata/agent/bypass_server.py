"""nginx on the kernel's TCP, or on the preloaded one over AF_XDP or DPDK."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping

from agent import data_path, dpdk_binding, packages, store
from agent.errors import AgentError, Unsupported
from agent.machine import Machine
from agent.messages import Package, Recipe, TrialResult
from agent.nic import Nic
from agent.package_manager import PackageManager
from agent.server import START_SECONDS, Server, post_guard, stop_server
from agent.server_build import folder_of

KERNEL = "kernel"
MOST_WORKERS = 64
DPDK_SHIM = "libbypass-dpdk.so"
DPDK_PACKAGES: list[Package] = [
    {"apt": name, "dnf": None, "unless": None} for name in ("libdpdk-dev", "pkgconf")
]


class BypassServer(Server):
    is_privileged = True
    built_in_name = "nginx-bypass"
    # It may hold the card, so nothing must depend on a later call to end it.
    lasts_one_trial = True

    def __init__(self, machine: Machine, recipe: Recipe) -> None:
        super().__init__(machine, recipe)
        self._options["workers"] = tuple(str(count + 1) for count in range(MOST_WORKERS))
        self._status = machine.state / "bypass-status.json"
        self._environment: dict[str, str] = {}

    def environment(self) -> list[str]:
        return [f"BYPASS_{name}={value}" for name, value in self._environment.items()]

    def _restore_files(self) -> None:
        """Restore nothing: nginx keeps no state, and the DPDK library built later must stay."""

    def refusals(self, options: Mapping[str, str]) -> dict[str, str]:
        """Only a start shows whether the kernel, the driver and the card allow a stack."""
        refused = self._refusals(options)
        if not refused and options.get("stack", KERNEL) != KERNEL:
            try:
                self._launch(options, "127.0.0.1")
            except AgentError as error:
                refused["stack"] = error.in_full()
            finally:
                stop_server(self.machine)
        return refused

    def _refusals(self, options: Mapping[str, str]) -> dict[str, str]:
        refused, cpus = super()._refusals(options), len(os.sched_getaffinity(0))
        if "workers" not in refused and int(options.get("workers", 1)) > cpus:
            noun = "CPUs" if cpus > 1 else "CPU"
            refused["workers"] = f"the server has only {cpus} {noun}"
        return refused

    def _launch(self, taken: Mapping[str, str], address: str) -> None:
        options = {**self.defaults(), **taken}
        self._status.unlink(missing_ok=True)
        if options["stack"] == KERNEL:
            super()._launch(options, address)
            return
        if not (chosen := data_path.chosen(self.machine).load()):
            raise Unsupported("it needs the data-path tuning, to leave the control channel alone")
        if options["stack"] == "dpdk":
            self._provide_dpdk()
        post_guard(self.machine)
        if options["stack"] == "dpdk":
            device = dpdk_binding.bind(self.machine, int(options["workers"]))
        else:
            device = Nic(self.machine).name
        self._environment = {
            "ADDRESS": chosen["address"],
            "DEVICE": device,
            "MTU": str(data_path.MTU),
            "STATUS": str(self._status),
        }
        self._start_daemon(options)
        # A request from this host would reach the kernel's TCP, so wait for the status file.
        deadline = time.monotonic() + START_SECONDS
        while not self._status.exists():
            self.check_alive()
            if time.monotonic() > deadline:
                raise AgentError(f"nginx's workers were not ready within {START_SECONDS} s")
            time.sleep(0.05)

    def final_report(self) -> TrialResult:
        if self._environment:
            # The library adds its counters as it ends.
            self.daemon.stop()
            return {"stack": store.load(self._status)}
        nic = Nic(self.machine)
        mtu = int(self.machine.read(f"{nic.folder}/mtu"))
        found = {"driver": nic.driver, "xdp_mode": None, "mtu": mtu, "queues": nic.queues("rx")}
        return {"stack": {"tcp_stack": "Linux", **found}}

    def _provide_dpdk(self) -> None:
        dpdk_binding.card_of(self.machine)
        folder = folder_of(self.machine, self.recipe)
        if PackageManager(self.machine).name == "dnf":
            raise Unsupported("Amazon Linux does not package DPDK; deploy with -c os=debian")
        if not (folder / DPDK_SHIM).exists():
            packages.require_for_server(self.machine, DPDK_PACKAGES)
            self.machine.run("env", "-C", str(folder), "sh", "build-dpdk.sh", timeout=600)
