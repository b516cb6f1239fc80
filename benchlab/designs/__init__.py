"""A design decides which variants a run has, how they are compared, and which is measured next."""

import importlib
import pkgutil

from benchlab.designs.base import DESIGNS, Design, Part, design_of

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["DESIGNS", "Design", "Part", "design_of"]
