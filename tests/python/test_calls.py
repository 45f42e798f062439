"""Calls on NumPy's arrays, which the simulator runs in place."""

import copy
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fuseplan

AXPY = "def axpy(x: f32[M, N], y: f32[M, N], a: float = 2.0):\n    return a * x + y\n"
axpy = fuseplan.compile(AXPY, device="sim")
split = fuseplan.compile("def split(x: Tensor[..., N]):\n    return -x, max(x, -1)", device="sim")
bump = fuseplan.compile("def bump(p: f32[M, N], by: int = 1):\n    p += by", device="sim")


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def read_only(array):
    array.flags.writeable = False
    return array


LAYOUTS = {
    "contiguous": lambda: counting(6, 40),
    "transposed": lambda: counting(40, 6).T,
    "sliced": lambda: counting(13, 90)[1::2, 3:83:2],
    "reversed": lambda: counting(6, 40)[::-1, ::-1],
    "misaligned": lambda: counting(241)[1:].reshape(6, 40),
    "empty": lambda: counting(0, 40),
    "with empty rows": lambda: counting(6, 0),
}
UNWRITABLE = {
    "expanded": lambda: np.broadcast_to(counting(40), (6, 40)),
    "read-only": lambda: read_only(counting(6, 40)),
}


@pytest.mark.parametrize("layout", LAYOUTS | UNWRITABLE)
def test_an_argument_may_have_any_layout(layout):
    x = (LAYOUTS | UNWRITABLE)[layout]()
    y = counting(*x.shape)
    result = axpy(x, y)
    assert type(result) is np.ndarray
    assert_array_equal(result, 2 * x + y, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_out_and_an_updated_parameter_may_have_any_layout(layout):
    out = LAYOUTS[layout]()
    x = counting(*out.shape)
    assert axpy(x, x, out=out) is out
    assert bump(out, by=5) is None
    assert_array_equal(out, 3 * x + 5)


@pytest.mark.parametrize("layout", UNWRITABLE)
def test_a_read_only_array_is_not_written(layout):
    target, x = UNWRITABLE[layout](), counting(6, 40)
    with pytest.raises(fuseplan.InputError, match="'out0' is written, but is read-only"):
        axpy(x, x, out=target)
    with pytest.raises(fuseplan.InputError, match="'p' is written, but is read-only"):
        bump(target)
    assert_array_equal(target, UNWRITABLE[layout]())


DTYPES = "bool uint8 int8 int16 uint32 int32 int64 float8_e4m3fn float8_e5m2 float16 bfloat16 float32 float64"


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_every_element_type_goes_in_and_comes_out(dtype):
    x = counting(3, 4).astype(dtype).T
    assert_array_equal(
        fuseplan.compile("def f(x: Tensor[M, N]): return x[::-1]", device="sim")(x), x[::-1], strict=True
    )


def test_several_results_are_a_tuple_and_one_fusion_takes_several_ranks():
    for x in (counting(5), counting(2, 3, 5)):
        negated, top = split(x)
        assert_array_equal(negated, -x, strict=True)
        assert_array_equal(top, x.max(-1), strict=True)
    out = [np.empty_like(x), np.empty_like(top)]
    assert all(given is returned for given, returned in zip(out, split(x, out=out), strict=True))
    assert_array_equal(out[1], top)


@pytest.mark.parametrize("a", [3, 3.0, np.float32(3), np.float64(3), np.int8(3)])
def test_a_number_is_given_by_position_or_name_and_compiles_nothing(a):
    x = counting(2, 8)
    axpy(x, x)
    variants = axpy.variant_count
    assert_array_equal(axpy(x, x, a), 4 * x)
    assert_array_equal(axpy(a=a, y=x, x=x), 4 * x)
    assert axpy.variant_count == variants


X = counting(2, 8)
ODD_BYTES = np.zeros(65, np.uint8)[1:].view(np.float32).reshape(2, 8)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: axpy(X), fuseplan.InputError, "no value is given for 'y'"),
        (lambda: axpy(X, X, 1, 2), TypeError, r"axpy\(x, y, a\) got 4 arguments by position"),
        (lambda: axpy(X, X, b=1), TypeError, "has no parameter 'b'"),
        (lambda: axpy(X, X, x=X), TypeError, "two values for 'x'"),
        (lambda: axpy(X, [1.0]), TypeError, "'y' must be an array that speaks DLPack, or a number, not list"),
        (lambda: axpy(X, X, "2"), TypeError, "'a' must be .* not str"),
        (lambda: axpy(X, X, X), fuseplan.InputError, "'a' must be a float, but is a tensor"),
        (lambda: bump(X, 2**63), fuseplan.InputError, "'by' is an int that does not fit"),
        (lambda: bump(X, 0.5), fuseplan.InputError, "'by' must be an int"),
        (
            lambda: axpy(X, X.astype("f8")),
            fuseplan.InputError,
            r"'y' must be a tensor f32\[M, N\], but is a tensor f64",
        ),
        (lambda: axpy(X, X.astype("c8")), fuseplan.InputError, "'y' .* a type that fuseplan lacks"),
        (lambda: split(X.astype(ml_dtypes.float8_e3m4)), fuseplan.InputError, "'x' .* lacks the type float8_e3m4"),
        (lambda: axpy(X, X.astype(">f4")), fuseplan.InputError, "'y' can't be read through DLPack: .*byte order"),
        (lambda: axpy(X, ODD_BYTES), fuseplan.InputError, "'y' has an address that is not a multiple"),
        (lambda: axpy(X, np.ma.masked_less(X, 3)), fuseplan.InputError, "'y' .*mask"),
        (lambda: axpy(X, X[:, :7]), fuseplan.InputError, r"(?s)'y'.* 7.* 8"),
        (lambda: axpy(X, X, out=X), fuseplan.InputError, "overlaps 'x'"),
        (lambda: axpy(X, X, out=X[:1].copy()), fuseplan.InputError, r"must be a tensor f32\[2, 8\]"),
        (lambda: split(X, out=X.copy()), fuseplan.InputError, "has 2 results"),
        (lambda: fuseplan.compile(AXPY)(X, X), fuseplan.InputError, "'x' is in host memory; .* device=\"sim\""),
        (lambda: fuseplan.compile(AXPY, device="cpu"), fuseplan.InputError, "\"sim\" .* not 'cpu'"),
        (lambda: fuseplan.compile(AXPY + "def g(n: int): return n"), fuseplan.InputError, "name= among axpy, g"),
        (lambda: fuseplan.compile("def g(n: int): return n", device="sim")(1), fuseplan.InputError, "pass out="),
        (lambda: fuseplan.compile(counting), TypeError, "see fuseplan.load and fuseplan.fusion"),
        (lambda: fuseplan.load("absent.fuse"), FileNotFoundError, "absent.fuse"),
        (fuseplan.Fusion.__new__(fuseplan.Fusion), TypeError, "never initialized"),
        (split.plan, fuseplan.InputError, "the element type of 'x' is open; pass arguments"),
        (lambda: axpy.cuda(arch="sm_1"), fuseplan.InputError, "sm_1"),
    ],
)
def test_a_bad_call_names_its_cause(call, kind, words):
    with pytest.raises(kind, match=words):
        call()
    assert_array_equal(X, counting(2, 8))


def test_an_error_in_a_file_has_its_place(tmp_path):
    path = tmp_path / "größe.fuse"
    path.write_bytes(b"def f(x: f32[N]):\n    return sqr(x)  # \xc3\xa9\n")
    with pytest.raises(fuseplan.InputError) as caught:
        fuseplan.load(path)
    assert (caught.value.file, caught.value.line, caught.value.column) == (str(path), 2, 12)
    assert str(caught.value).splitlines()[1:] == ["  2 |     return sqr(x)  # é", "    |            ^"]
    path.write_bytes(b"def f(x: f32[N]):\n    return x  # \xff\n")
    with pytest.raises(fuseplan.InputError, match="2:17: error: byte 0xff is not valid"):
        fuseplan.load(path)


def test_an_index_out_of_range_is_reported_once():
    pick = fuseplan.compile("def pick(x: f32[N], ids: i64[K]):\n    return x[ids]", device="sim")
    with pytest.raises(fuseplan.InputError, match=r":2:\d+: error: an index is out of range"):
        pick(counting(4), np.array([4]))
    fuseplan.synchronize()
    assert pick(counting(4), np.array([3])) == 3


def test_a_producer_of_plain_dlpack_is_read_and_written():
    class Plain:
        def __init__(self, array):
            self.__dlpack_device__ = array.__dlpack_device__
            self.array = array

        def __dlpack__(self, stream=None):
            return self.array.__dlpack__(stream=stream)

    out = np.empty_like(X)
    axpy(Plain(X), X, out=Plain(out))
    assert_array_equal(out, 3 * X)
    with pytest.raises(fuseplan.InputError, match="like one of type Plain; pass out="):
        axpy(Plain(X), X)


def test_threads_share_a_fusion():
    fresh = fuseplan.compile(AXPY, device="sim")
    arrays = [counting(3, 8 + n % 5) + n for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for x, result in zip(arrays, pool.map(fresh, arrays, arrays), strict=True):
            assert_array_equal(result, 3 * x)


def test_a_fusion_has_a_signature_and_can_be_copied():
    assert str(inspect.signature(axpy)) == "(x, y, a=2.0, *, out=None)"
    assert repr(axpy) == "<fuseplan.Fusion axpy(x, y, a=2.0, *, out=None) on sim>"
    for again in (copy.deepcopy(axpy), pickle.loads(pickle.dumps(axpy))):
        assert_array_equal(again(X, X), 3 * X)


def test_the_plan_and_the_source_follow_the_arguments_and_need_no_gpu():
    on_gpu, x = fuseplan.compile(AXPY), counting(256, 256)
    assert "axpy" in on_gpu.plan()
    assert "sm_80" in on_gpu.plan(x, x, arch="sm_80")
    assert "__global__" in on_gpu.cuda(x, x)
    assert on_gpu.cuda(x, y=x.T) != on_gpu.cuda(x, x)
    assert repr(on_gpu.cuda()) == str(on_gpu.cuda())


def test_the_report_is_a_page_and_a_notebook_gets_it_in_a_frame(tmp_path):
    report = axpy.report(X, X)
    report.save(tmp_path / "axpy.html")
    page = (tmp_path / "axpy.html").read_text()
    assert "axpy" in page
    assert "</html>" in page
    assert report._repr_html_().count("<") == len(["<iframe", "</iframe>"])
