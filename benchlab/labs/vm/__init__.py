"""The `vm` lab: two QEMU guests that boot the real user data against a stand-in cloud."""

from benchlab.labs.vm.lab import open_lab

__all__ = ["open_lab"]
