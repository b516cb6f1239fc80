"""Makes an account's instances network namespaces, so that a run has real traffic."""

import ctypes
import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchlab.labs.local import SERVER_ADDRESS, linked_namespaces
from benchlab.seam import Lab
from tests.emulator.offline import CLONE_NEWNET
from tests.fake_aws.server import serve

BUILD_ONCE = Path(__file__).parents[1] / "build_once/make"


def _share_builds(namespace):
    """A script from SSM has an environment of its own."""
    make = ["env", "PATH=/usr/bin:/bin", f"TEST_BUILDS={os.environ['TEST_BUILDS']}", BUILD_ONCE]
    script = f'#!/bin/sh\nexec {shlex.join(map(str, make))} "$@"'
    namespace.run(
        "mount -t tmpfs benchlab /usr/local/sbin && cd /usr/local/sbin && "
        f"printf %s {shlex.quote(script)} >make && chmod +x make"
    )


@contextmanager
def in_namespaces(account):
    """Their homes start empty, so the agent finds no claim on this machine and stays confined."""

    def serve_inside(namespace):
        with Path(f"/proc/{namespace.pid}/ns/net").open() as network:
            assert ctypes.CDLL(None).setns(network.fileno(), CLONE_NEWNET) == 0
        servers.enter_context(serve(account))

    account.cloudformation.outputs["ServerAddress"] = SERVER_ADDRESS
    with linked_namespaces(len(account.hosts) - 1) as namespaces, ExitStack() as servers:
        for instance, namespace in zip(account.hosts, namespaces, strict=True):
            namespace.run(f"mount -t tmpfs benchlab {Path(Lab.home).parent}")
            _share_builds(namespace)
            instance.shell = namespace.enter(instance.shell)
            # The thread stays in the namespace that it joins.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(serve_inside, namespace).result()
        yield
