"""Finds NVRTC in NVIDIA's wheels. The library itself looks for a toolkit's."""

import os
import sys
from pathlib import Path

PLACES = ("nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12")


def prefer_wheel() -> None:
    """A wheel's NVRTC is of the CUDA that PyTorch, CuPy or JAX runs on here, so the driver can load what it makes."""
    if os.environ.get("FUSEPLAN_NVRTC"):
        return
    # A relative entry stands for the working folder, whose libraries nobody has asked for.
    folders = (Path(entry) for entry in sys.path if Path(entry).is_absolute())
    for library in (folder / place for folder in folders for place in PLACES):
        if os.access(library, os.R_OK):
            os.environ["FUSEPLAN_NVRTC"] = str(library)
            return
