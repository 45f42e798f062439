"""Fused CUDA kernels for PyTorch, CuPy, JAX and NumPy arrays, from descriptions in a small part of Python."""

from fuseplan import _core, nvrtc
from fuseplan._core import cache_counts, synchronize
from fuseplan.errors import Error, InputError
from fuseplan.functions import fusion
from fuseplan.fusions import Fusion, compile, load
from fuseplan.views import Report, Text

__all__ = [
    "Error",
    "Fusion",
    "InputError",
    "Report",
    "Text",
    "cache_counts",
    "compile",
    "fusion",
    "load",
    "synchronize",
]
__version__ = _core.VERSION

nvrtc.prefer_wheel()
