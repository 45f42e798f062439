"""Compares each Triton peer, in Triton's interpreter on the CPU, with `fuseplan run` at every `check` size."""

import argparse
import os
import sys
from typing import Any

import ml_dtypes
import numpy as np

from peers.agreement import require_agreement
from workloads import add_only_option, show_dims


def complete_interpreter() -> None:
    """Triton 3.6's interpreter truncates to bf16, misrounds to f8, has no libdevice, and can't loop under NumPy 2.4."""
    import triton.language as tl
    from triton.language.extra import libdevice
    from triton.runtime import interpreter

    types = {tl.float32: np.float32, tl.bfloat16: ml_dtypes.bfloat16, tl.float8e4nv: ml_dtypes.float8_e4m3fn}

    def convert(data: Any, source: tl.dtype, wanted: tl.dtype, rounding: object) -> Any:
        return data.view(types[source]).astype(types[wanted])

    patch_tensor = interpreter._patch_lang_tensor

    def patch_tensor_and_index(tensor: type, scope: Any) -> None:
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    interpreter._patch_lang_tensor = patch_tensor_and_index
    interpreter._convert_float = convert
    libdevice.rint = lambda x: tl.tensor(interpreter.TensorHandle(np.rint(x.handle.data), x.handle.dtype), x.type)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench triton", description=__doc__)
    parser.add_argument("fuseplan")
    add_only_option(parser)
    options = parser.parse_args()
    os.environ["TRITON_INTERPRET"] = "1"  # It is read as Triton is imported.
    complete_interpreter()
    from triton_peers.lookup import triton_peer

    cases = [(workload, dims) for workload in options.only for dims in workload.check]
    failed = 0
    for workload, dims in cases:
        try:
            require_agreement(options.fuseplan, workload, dims, triton_peer(workload.name), "cpu")
        except Exception as failure:
            failed += 1
            print(f"FAILED {workload.name} {show_dims(dims)}: {type(failure).__name__}: {failure}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
