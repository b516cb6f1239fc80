"""Runs a command under a seccomp filter, as a container runtime would: launch.py COMMAND..."""

import ctypes
import os
import platform
import struct
import sys

PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, REFUSE = 0x7FFF0000, 0x00050001
# swapon, swapoff, reboot, init_module, delete_module and kexec_load. What is measured is the
# cost of having a filter, so the list matters little.
REFUSED_CALLS = {
    "x86_64": (167, 168, 169, 175, 176, 246),
    "aarch64": (224, 225, 142, 105, 106, 104),
}


def install_filter() -> None:
    program = [(LOAD_WORD, 0, 0, 0)]
    for number in REFUSED_CALLS[platform.machine()]:
        program += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, REFUSE)]
    program.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    if prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(
        PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(header), 0, 0
    ):
        sys.exit(f"cannot install a seccomp filter: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    install_filter()
    os.execvp(sys.argv[1], sys.argv[1:])
