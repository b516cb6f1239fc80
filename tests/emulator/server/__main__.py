"""ministack, with what it lacks for this stack. Runs in the emulator's own environment.

The additions reach into private tables, which is why ministack is pinned exactly.
"""

from ministack.app import main

from tests.emulator.server import catalogue, resources

catalogue.install()
resources.install()
main()
