"""EC2's CPU options, written CORESxTHREADS."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class CpuOptions:
    cores: int
    threads: int
    """For each core."""

    def __str__(self) -> str:
        return f"{self.cores}x{self.threads}"


def parse_cpu_options(text: str) -> CpuOptions | None:
    """`all` is no options, which is how a preset's are taken away."""
    if text == "all":
        return None
    match = re.fullmatch(r"([0-9]{1,4})\s*[x*\N{MULTIPLICATION SIGN}]\s*([0-9])", text)
    if not match:
        raise ValueError(f"{text!r} is not CORESxTHREADS.\nWrite it like 2x2 or 4x1, or as all.")
    return CpuOptions(int(match[1]), int(match[2]))
