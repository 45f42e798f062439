"""Arrays that say they are on a GPU, on the driver that does nothing: which stream is used, and who allocates."""

import os
import subprocess
import sys
from pathlib import Path

# A stand-in for the part of CuPy that fuseplan uses, which logs beside the driver.
STAND_IN = """
import contextlib, ctypes, sys, types
import numpy as np
import fuseplan

def log(*words):
    print(*words, file=sys.stderr, flush=True)

class OnGpu:
    device = contextlib.nullcontext()

    def __init__(self, shape, dtype="float32"):
        self.host = np.empty(shape, dtype)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream, max_version):
        log("export for stream", stream)
        capsule = self.host.__dlpack__()
        opened = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = opened(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_int32.from_address(tensor + 8).value = 2  # DLTensor.device.device_type
        return capsule

class ndarray(OnGpu):
    pass

def empty(shape, dtype):
    log("allocate", dtype)
    return ndarray(shape, dtype)

current = types.SimpleNamespace(ptr=0)
cupy = sys.modules["cupy"] = types.ModuleType("cupy")
cupy.ndarray, cupy.empty, cupy.cuda = ndarray, empty, types.SimpleNamespace(get_current_stream=lambda: current)
double = fuseplan.compile("def double(x: f32[N]): return 2 * x")
total = fuseplan.compile("def total(x: f32[N]): return sum(x)")
"""


def log_of(code):
    env = {"LD_LIBRARY_PATH": str(Path(os.environ["FUSEPLAN_NULL_DRIVER"]).parent), "NULL_DRIVER_LOG": "1"}
    env["LD_LIBRARY_PATH"] += f":{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")
    ended = subprocess.run(
        [sys.executable, "-c", STAND_IN + code], env=os.environ | env, capture_output=True, text=True, check=False
    )
    return ended.stderr.splitlines()


def test_a_call_runs_on_the_current_stream_and_does_not_wait():
    log = log_of("double(ndarray(8), out=ndarray(8)); current.ptr = 4096; log(type(double(ndarray(8))).__name__)")
    assert log[:3] == ["export for stream 1", "export for stream 1", "launch on stream 0"]
    assert log[3:] == [
        "export for stream 4096",
        "allocate float32",
        "export for stream 4096",
        "launch on stream 4096",
        "ndarray",
    ]


def test_the_workspace_comes_from_the_framework_and_so_does_its_failure():
    log = [line for line in log_of("total(ndarray(1 << 22))") if not line.startswith("export")]
    assert log == ["allocate float32", "allocate uint8", "launch on stream 0", "launch on stream 0"]
    log = log_of(
        "def full(*_): raise MemoryError('no room')\ncupy.empty = full\ntotal(ndarray(1 << 22), out=ndarray(()))"
    )
    assert log[-1] == "MemoryError: no room"
    assert not any(line.startswith("launch on") for line in log)


def test_a_call_waits_for_arrays_whose_stream_it_does_not_know():
    assert log_of("double(OnGpu(8), out=OnGpu(8))")[-2:] == ["launch on stream 0", "wait"]
    mixed = log_of("current.ptr = 4096; double(ndarray(8), out=OnGpu(8))")
    assert mixed == ["export for stream 4096", "export for stream 4096", "launch on stream 4096", "wait"]


def test_an_array_in_the_wrong_place_is_refused():
    assert "'out' is in host memory" in log_of("double(ndarray(8), out=np.empty(8, 'f4'))")[-1]
    assert "'x' is not in host memory" in log_of("fuseplan.compile(double.source, device='sim')(ndarray(8))")[-1]
