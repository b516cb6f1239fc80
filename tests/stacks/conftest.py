from tests.emulator.account import account

__all__ = ["account"]
