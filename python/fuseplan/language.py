"""The words of the description language, so that Python and its linters accept a function under `@fuseplan.fusion`.

    from fuseplan.language import Symbol, bf16, silu

    M, N = Symbol(), Symbol()

They compute nothing: fuseplan reads the function's source, and never calls it.
"""

from typing import Any

from fuseplan import _core


class Word:
    """Does just enough for Python to evaluate an annotation such as `bf16[M, 2 * N]`."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name  # None for a symbol, which is called what its variable is.

    def _combine(self, *_: object) -> "Word":
        return self

    __getitem__ = __neg__ = __pos__ = _combine
    __add__ = __sub__ = __mul__ = __floordiv__ = __mod__ = _combine
    __radd__ = __rsub__ = __rmul__ = __rfloordiv__ = __rmod__ = _combine
    __iter__ = None

    def __call__(self, *arguments: object, **_: object) -> "Word":
        if not any(isinstance(argument, Word) for argument in arguments):
            raise TypeError(f"{self!r} has a meaning only in a function under @fuseplan.fusion, and in its helpers")
        return self

    def __repr__(self) -> str:
        return "Symbol()" if self.name is None else f"fuseplan.language.{self.name}"


def Symbol() -> Any:
    """A size that is found from the arrays at each call."""
    return Word()


WORDS = {name: Word(name) for name in ["Tensor", *_core.built_in_names()]}
__all__ = ["Symbol"]
__all__.extend(WORDS)


# They are not globals, where they would hide Python's own `any` and `bool` from this file.
def __getattr__(name: str) -> Any:
    if name not in WORDS:
        raise AttributeError(f"the description language has no '{name}'")
    return WORDS[name]


def __dir__() -> list[str]:
    return __all__
