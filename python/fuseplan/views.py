"""What a fusion shows of itself, in forms that a terminal and a notebook can both display."""

import html
import os
from dataclasses import dataclass
from pathlib import Path


class Text(str):
    """A string that a prompt or a notebook displays as it is, without quotes and escapes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False)
class Report:
    """A self-contained HTML page."""

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<fuseplan.Report of {len(self.html)} characters; display it in a notebook, or call save(path)>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        style = "width: 100%; height: 48em; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'
