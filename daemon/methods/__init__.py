"""A handler for each method that `protocol.methods` declares, in a module for each group."""

from importlib import import_module
from pkgutil import iter_modules

from .calls import HANDLERS

for _module in iter_modules(__path__):
    import_module(f".{_module.name}", __name__)

__all__ = ["HANDLERS"]
