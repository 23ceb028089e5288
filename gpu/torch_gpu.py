"""PyTorch is optional, so the tests import it by name, and its types are not known to them."""

import importlib
import sys
from typing import Any

SKIPPED = 77


def import_or_skip(name: str) -> Any:
    """Ends the test unless there is that module, and a PyTorch that finds a GPU."""
    try:
        if importlib.import_module("torch").cuda.is_available():
            return importlib.import_module(name)
        print("skipped: PyTorch finds no GPU")
    except ImportError as why:
        print(f"skipped: {why}")
    sys.exit(SKIPPED)
