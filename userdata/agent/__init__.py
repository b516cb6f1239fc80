"""The agent: everything that reads or changes a host. Standard library only, Python 3.9."""
