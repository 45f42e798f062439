"""The operands of a node as a description writes them, with the casts that give PyTorch's types and roundings."""

import math
from dataclasses import dataclass
from typing import Any

import torch

from fuseplan import _core
from fuseplan.backend.sizes import UnsupportedError

MOST_RANK = 16  # The language's limit.

# PyTorch can compute little with u32, and turns to NaN what overflows an 8-bit float, where the language saturates.
HALVES = frozenset({torch.float16, torch.bfloat16})
FLOATS = HALVES | {torch.float32, torch.float64}
INTEGERS = frozenset({torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64})
BOOL = frozenset({torch.bool})
NUMBERS = FLOATS | INTEGERS
COMPUTED = NUMBERS | BOOL
READ = COMPUTED | {torch.float8_e4m3fn, torch.float8_e5m2}

TYPE_NAMES = {getattr(torch, long): short for long, short in _core.short_type_names().items()}


@dataclass(frozen=True)
class Term:
    """A tensor, or a number that is not known until the call. Its text needs no brackets around it."""

    text: str
    example: Any  # A fake tensor, or a SymInt, SymFloat or SymBool.
    shape: tuple[str, ...] | None = None  # None for a number.

    def __str__(self) -> str:
        return self.text

    @property
    def dtype(self) -> torch.dtype:
        return self.example.dtype

    @property
    def sizes(self) -> tuple[str, ...]:
        require(self.shape is not None)
        return self.shape or ()

    @property
    def rank(self) -> int:
        return len(self.sizes)


def require(condition: object) -> None:
    if not condition:
        raise UnsupportedError


def as_tuple(items: Any) -> str:
    texts = [str(item) for item in items]
    return f"({', '.join(texts)}{',' if len(texts) == 1 else ''})"


def literal(value: Any, dtype: torch.dtype) -> str:
    require(isinstance(value, int | float))
    if dtype == torch.bool:
        return str(bool(value))
    if dtype in INTEGERS:
        # What PyTorch does with a number that does not fit depends on the operation.
        require(math.isfinite(value) and max(torch.iinfo(dtype).min, 1 - 2**63) <= value <= torch.iinfo(dtype).max)
    text = repr(int(value) if dtype in INTEGERS else float(value))
    return f"({text})" if text.startswith("-") else text


def cast(text: str, source: torch.dtype, dtype: torch.dtype) -> str:
    """PyTorch reaches the halves through f32, and the narrow integers from a float through i64."""
    if source == dtype:
        return text
    if dtype in HALVES and source in (torch.float64, torch.int32, torch.int64):
        text = f"f32({text})"
    if source.is_floating_point and dtype in (torch.uint8, torch.int8, torch.int16):
        text = f"i64({text})"
    return f"{TYPE_NAMES[dtype]}({text})"


def operand(value: Any, dtype: torch.dtype, *, wide_scalar: bool = False) -> str:
    """`value` as an operand of type `dtype`. With `wide_scalar`, a single number that meets halves stays in f32."""
    if wide_scalar and dtype in HALVES and not (isinstance(value, Term) and value.shape):
        is_narrow = isinstance(value, Term) and value.shape is not None and value.dtype == dtype
        dtype = dtype if is_narrow else torch.float32
    if not isinstance(value, Term):
        text = literal(value, dtype)
        return f"{TYPE_NAMES[dtype]}({text})" if dtype in HALVES and value != 0 else text
    if value.shape is None:
        return f"{TYPE_NAMES[dtype]}({value})"
    return cast(value.text, value.dtype, dtype)


def rounded(text: str, dtype: torch.dtype) -> str:
    """The language holds halves in f32 until they are stored. PyTorch rounds after every operation, and programs count
    on it: the gradient of `amax` compares a saved maximum with values that it computes again."""
    return f"{TYPE_NAMES[dtype]}({text})" if dtype in HALVES else text
