"""The emitted CUDA: its golden files, its bytes from one process to the next, and what nvcc makes of it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from command import EXAMPLES, succeed
from workloads import WORKLOADS, show_dims

GOLDEN = Path(__file__).parent / "golden"
# The others are at their large sizes. These show tails, rows in shared memory and vectors that straddle two rows.
AWKWARD = {"axpy", "softmax_rows", "dropout_add_norm", "group_norm_silu", "normalize_image"}

NVCC = shutil.which("nvcc") or shutil.which("nvcc", path=f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin")
needs_nvcc = pytest.mark.skipif(not NVCC or not shutil.which("g++"), reason="nvcc, or the g++ that it runs, is missing")


def source_of(name):
    workload = WORKLOADS[name]
    dims = show_dims(workload.dims["awkward" if name in AWKWARD else "large"])
    return succeed("emit", EXAMPLES / workload.file, "--fusion", name, "--dims", dims, "--arch", "sm_90")


def without_library(source):
    return source[: source.index("\n\n")] + source[source.index("\n\n// Writes ") :]


def ptx_from_nvcc(source):
    """Fails on any warning, ptxas's too."""
    Path("kernel.cu").write_text(source, encoding="utf-8")
    options = ["-arch=sm_90", "--fmad=false", "-Werror", "all-warnings", "-Xcompiler", "-Wall", "--keep", "-cubin"]
    done = subprocess.run([str(NVCC), *options, "kernel.cu"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    return Path("kernel.ptx").read_text()


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_matches_its_golden_file(name):
    golden = GOLDEN / f"{name}.cu"
    emitted = without_library(source_of(name))
    if os.environ.get("FUSEPLAN_UPDATE_GOLDEN"):
        golden.write_text(emitted, encoding="utf-8")
    assert emitted == golden.read_text(encoding="utf-8"), "if the change is meant, set FUSEPLAN_UPDATE_GOLDEN=1"


def test_every_golden_file_has_a_workload():
    assert {path.stem for path in GOLDEN.iterdir()} == set(WORKLOADS)


@pytest.mark.parametrize("name", ["batch_norm_relu", "dropout_add_norm", "rope"])
def test_twenty_processes_emit_the_same_bytes(name):
    assert len({source_of(name) for _ in range(20)}) == 1


@needs_nvcc
@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_compiles_on_its_own_with_no_warning(name):
    assert f".entry {name}_" in ptx_from_nvcc(source_of(name))


@needs_nvcc
def test_no_comment_changes_the_code_or_draws_a_warning():
    def ptx_with(comments):
        lines = [f"    x = abs(x) - {number}  #{comment}\n" for number, comment in enumerate(comments)]
        text = f'def größe(x: f32[N]): #{comments[0]}\n    """*/ </script> \\\\"""\n{"".join(lines)}    return x\n'
        Path("a *.fuse\\").write_text(text, encoding="utf-8")
        source = succeed("emit", "a *.fuse\\", "--arch", "sm_90")
        assert source.count(" | x = abs(x) - ") == len(comments)
        return ptx_from_nvcc(source)

    hostile = ["*/ /* </script>", "\\", "\\ \t", "??/", "??/ ", "\\\f", "\\\v", "\\\u00a0", "\x1a\x1b[2J\x7f\x85"]
    hostile += ["\u202e\u2066 \u2028 \ufeff", "\"'", ')" \\u00 \\N{', "é" * 5000 + "\\"]
    assert ptx_with(hostile) == ptx_with([""] * len(hostile))
