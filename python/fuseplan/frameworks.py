"""What differs between the libraries that make arrays. The extension asks once for each type of array."""

import importlib
import numbers
import sys
from types import ModuleType
from typing import Any

from fuseplan.errors import InputError


class Framework:
    """Any producer of DLPack. It allocates by the array API standard, and has no stream to offer, so a call waits."""

    exchanges = False  # Whether DLPack's C interface is used where the type has it. It knows no read-only arrays.
    has_streams = False
    immutable = False
    has_autograd = False

    def stream(self, array: Any) -> int:
        """The current stream on the array's GPU."""
        raise NotImplementedError

    def export(self, array: Any, stream: int | None) -> tuple[object, str | None]:
        """A capsule that is ready for use on `stream`, and the name of the true type if it holds only the bits."""
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 1)), None
        except TypeError:
            return array.__dlpack__(stream=stream), None

    def empty(self, like: Any, dtype: str, shape: tuple[int, ...]) -> Any:
        """A new array on the device of `like`."""
        namespace = like.__array_namespace__() if hasattr(like, "__array_namespace__") else None
        if not hasattr(namespace, dtype):
            raise InputError(
                f"fuseplan can't make an array of {dtype} like one of type {type(like).__name__}; pass out="
            )
        return namespace.empty(shape, dtype=getattr(namespace, dtype), device=like.device)  # type: ignore[union-attr]


class NumPy(Framework):
    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def export(self, array: Any, stream: int | None) -> tuple[object, str | None]:
        if type(array).__module__.startswith("numpy.ma"):
            raise InputError("its mask would be lost; pass array.filled(value)")
        if array.dtype.type.__module__ != "ml_dtypes" or not array.dtype.isnative:
            return super().export(array, stream)
        return super().export(array.view(f"u{array.itemsize}"), stream)[0], array.dtype.name

    def empty(self, like: Any, dtype: str, shape: tuple[int, ...]) -> Any:
        if dtype.startswith(("bfloat", "float8")):
            try:
                importlib.import_module("ml_dtypes")  # It gives NumPy these names.
            except ImportError as failure:
                raise InputError(f"a result is {dtype}, which NumPy lacks; install ml_dtypes") from failure
        return self.module.empty(shape, dtype)


class CuPy(NumPy):
    has_streams = True

    def export(self, array: Any, stream: int | None) -> tuple[object, str | None]:
        return Framework.export(self, array, stream)

    def stream(self, array: Any) -> int:
        with array.device:
            return int(self.module.cuda.get_current_stream().ptr)

    def empty(self, like: Any, dtype: str, shape: tuple[int, ...]) -> Any:
        with like.device:
            return super().empty(like, dtype, shape)


class Jax(Framework):
    immutable = True

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def empty(self, like: Any, dtype: str, shape: tuple[int, ...]) -> Any:
        if dtype.endswith("64") and not self.module.config.jax_enable_x64:
            raise InputError(f"a result is {dtype}, which JAX makes only with jax_enable_x64; set that, or cast it")
        return super().empty(like, dtype, shape)


class PyTorch(Framework):
    exchanges = True
    has_streams = True
    has_autograd = True

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def stream(self, array: Any) -> int:
        return int(self.module.cuda.current_stream(array.device).cuda_stream)

    def export(self, array: Any, stream: int | None) -> tuple[object, str | None]:
        if not array.is_cuda:
            return super().export(array.detach(), stream)
        with self.module.cuda.device(array.device):
            return super().export(array.detach(), stream)

    def empty(self, like: Any, dtype: str, shape: tuple[int, ...]) -> Any:
        # By position, the sizes take PyTorch twice as long to parse.
        return self.module.empty(size=shape, dtype=getattr(self.module, dtype), device=like.device)


# The module, the class of its arrays, and its framework. A module that was never imported has made no array.
KNOWN: list[tuple[str, str, Any]] = [
    ("torch", "Tensor", PyTorch),
    ("numpy", "ndarray", NumPy),
    ("cupy", "ndarray", CuPy),
    ("jax", "Array", Jax),
]
made: dict[ModuleType, Framework] = {}


def is_numpy_scalar(kind: type) -> bool:
    return issubclass(kind, getattr(sys.modules.get("numpy"), "generic", ()))


def framework_of(kind: type) -> Framework | None:
    """None for a type that is not an array."""
    if not hasattr(kind, "__dlpack__") or is_numpy_scalar(kind):
        return None
    for name, array_class, framework in KNOWN:
        module = sys.modules.get(name)
        if module is not None and issubclass(kind, getattr(module, array_class)):
            return made.setdefault(module, framework(module))
    return Framework()


def plain_number(value: Any, name: str) -> bool | int | float:
    """A scalar of NumPy's, or another such number, as one of Python's own."""
    plain = value.item() if is_numpy_scalar(type(value)) else value
    if isinstance(plain, bool):
        return plain
    if isinstance(plain, numbers.Real):
        return int(plain) if isinstance(plain, numbers.Integral) else float(plain)
    raise TypeError(f"'{name}' must be an array that speaks DLPack, or a number, not {type(value).__name__}")
