"""The exceptions, and the places in Python files that they point to."""

import linecache

from fuseplan import _core

# For the text of each description that was put together from functions: the file and line that each line comes from.
origins: dict[str, dict[int, tuple[str, int]]] = {}


class Error(Exception):
    """A failure of fuseplan. Unless it is an InputError, the cause is the driver, NVRTC, memory or a fault of ours.

    `file`, `line` and `column` are None for one that has no place in a description.
    """

    file: str | None = None
    line: int | None = None
    column: int | None = None

    def _place(self, file: str, text: str, line: int, column: int) -> None:
        if origin := origins.get(text, {}).get(line):
            file, line = origin
            text = "".join(linecache.getlines(file))
        self.file, self.line, self.column = file, line, column
        shown_file, shown_text = (part.encode(errors="replace").decode() for part in (file, text))
        self.args = (_core.render_error(self.args[0], shown_file, shown_text, line, column),)


class InputError(Error, ValueError):
    """A bad description or argument."""
