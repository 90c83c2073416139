"""The figures that a page's markers can name: each function marked `@figure` in this folder."""

import importlib
import pkgutil

from reproduce.figures.common import FIGURES

__all__ = ["FIGURES"]

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
