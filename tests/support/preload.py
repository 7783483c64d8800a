"""Imports all of Tocsin, in the process from which the tests fork the program."""

import gc
import importlib
import os
import pkgutil

import tocsin

os.environ["OPENBLAS_NUM_THREADS"] = "1"
gc.disable()
for module in pkgutil.walk_packages(tocsin.__path__, "tocsin."):
    if not module.name.endswith(("__main__", "cluster")):
        importlib.import_module(module.name)
gc.freeze()
gc.enable()
