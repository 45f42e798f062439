"""Files that NumPy and safetensors write are read as those libraries read them."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from command import TYPES, describe, example, refuse_run, results


def copy_of(annotation):
    return describe(f"def copy(x: {annotation}):\n    return x\n")


def values(dtype, shape=(2, 3, 5)):
    return (np.arange(np.prod(shape, dtype=int)) % 7 * 3).astype(dtype).reshape(shape)


def assert_same(found, wanted):
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    assert found.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("name", TYPES)
def test_npy_of_every_type(name):
    x = values(TYPES[name])
    np.save("x.npy", x)
    assert_same(results(copy_of(f"{name}[A, B, C]"), "x=x.npy")["out0"], x)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)], ids=["v1", "v2", "v3"])
@pytest.mark.parametrize(("order", "code"), [("C", "<f4"), ("F", "<f4"), ("C", ">i2"), ("F", ">f8")])
def test_npy_of_every_version_order_and_endianness(version, order, code):
    x = np.arange(30).reshape(2, 3, 5).astype(code, order=order)
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, x, version)
    assert_same(results(copy_of("Tensor[A, B, C]"), "x=x.npy")["out0"], x.astype(code[1:]))


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2)], ids=str)
def test_scalars_and_empty_tensors(shape):
    x = np.full(shape, 2.5, np.float32)
    np.save("x.npy", x)
    save_file({"x": x}, "x.safetensors")
    for given in ("x=x.npy", "x.safetensors"):
        assert_same(results(copy_of("f32[...]"), given)["out0"], x)


def test_safetensors_of_every_type_in_one_file():
    tensors = {f"x_{name}": values(dtype) for name, dtype in TYPES.items()}
    save_file(tensors, "in.safetensors", metadata={"format": "np"})
    parameters = ", ".join(f"x_{name}: {name}[A, B, C]" for name in TYPES)
    found = results(describe(f"def copy({parameters}):\n    return {', '.join(tensors)}\n"), "in.safetensors")
    for position, x in enumerate(tensors.values()):
        assert_same(found[f"out{position}"], x)


def test_inputs_may_come_from_several_files_that_hold_other_tensors_too():
    x, y = values(np.float32, (9,)), np.ones(9, np.float32)
    save_file({"x": x, "layers.0.weight": np.ones(3, np.uint16)}, "lr=0.1 größe.safetensors")
    np.save("a y=1.npy", y)
    results(*example("axpy"), "lr=0.1 größe.safetensors", "y=a y=1.npy")
    assert_same(load_file("out.safetensors")["out0"], 2 * x + y)


def test_a_tensor_in_two_files_is_refused():
    save_file({"x": np.ones(2, np.float32)}, "x.safetensors")
    np.save("x.npy", np.ones(2, np.float32))
    assert "x is given twice" in refuse_run(2, copy_of("f32[N]"), "x.safetensors", "x=x.npy")


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.ones(2, np.complex64), "'c8'"),
        (np.ones(2, np.uint64), "'u8'"),
        (np.array(["a", "b"]), "'U1'"),
        (np.array([None, 1]), "'O'"),
        (np.zeros(2, [("a", "f4"), ("b", "f4")]), "plain numbers"),
        (np.ones(2, ml_dtypes.bfloat16), "untyped"),
    ],
    ids=["complex", "uint64", "text", "objects", "records", "bf16 of no declared type"],
)
def test_npy_of_another_type_is_refused(x, cause):
    np.save("x.npy", x)
    message = refuse_run(1, copy_of("Tensor[N]"), "x=x.npy")
    assert "x.npy" in message
    assert cause in message


def test_a_file_of_the_wrong_format_is_refused_with_a_remedy():
    np.savez("x.npz", x=np.ones(2, np.float32))
    np.save("x.npy", np.ones(2, np.float32))
    assert "numpy.save" in refuse_run(1, copy_of("f32[N]"), "x=x.npz")
    assert "NAME=FILE" in refuse_run(1, copy_of("f32[N]"), "x.npy")


@pytest.mark.parametrize("name", ["x.npy", "x.safetensors"])
def test_a_file_cut_short_anywhere_is_refused(name):
    x = np.ones(3, np.float32)
    np.save("x.npy", x)
    save_file({"x": x}, "x.safetensors")
    file, whole = copy_of("f32[N]"), Path(name).read_bytes()
    for length in sorted({*range(16), *range(16, len(whole), 7), len(whole) - 4, len(whole) - 1}):
        Path(name).write_bytes(whole[:length])
        assert name in refuse_run(1, file, f"x={name}" if name == "x.npy" else name)
