"""Tables, colour and progress, on a pseudo-terminal and off one."""

import contextlib
import io
import os
import pty
import re
import subprocess
import termios
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from command import PROGRAM, describe, example, succeed

ESCAPE = re.compile(r"\x1b\[\d*[mK]")
PLAN = ["plan", *example("layer_norm_backward", "models.fuse"), "--arch", "sm_90"]
PROFILE = ["profile", *example("axpy"), "--dims", "N=4096", "--device", "sim"]


@pytest.fixture(autouse=True)
def _a_plain_environment(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)


@contextlib.contextmanager
def started_on_terminal(words, stream, columns=80, **environment):
    """Gives the process, whose other stream is a pipe, and the terminal's far end."""
    far, near = pty.openpty()
    termios.tcsetwinsize(near, (24, columns))
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: near}
    with subprocess.Popen([PROGRAM, *words], env=os.environ | environment, text=True, **streams) as process:
        os.close(near)
        yield process, far
    os.close(far)
    assert process.returncode == 0


def rest_of(terminal):
    shown = b""
    with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
        while more := os.read(terminal, 1 << 16):
            shown += more
    return shown.decode().replace("\r\n", "\n")


def on_terminal(words, columns=80, **environment):
    with started_on_terminal(words, "stdout", columns, **environment) as (_, terminal):
        return rest_of(terminal)


def width(line):
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)


@pytest.mark.parametrize("columns", [20, 40, 60, 80])
@pytest.mark.parametrize("words", [PLAN, PROFILE], ids=["plan", "profile"])
def test_a_table_fits_the_terminal_and_loses_nothing(words, columns):
    shown = ESCAPE.sub("", on_terminal(words, columns))
    assert max(map(width, shown.splitlines())) <= columns
    assert sorted("".join(shown.split())) == sorted("".join(succeed(*words).split()))


def test_columns_line_up_by_their_width_on_the_screen():
    names = ["größe", "重み" * 9, "x"]
    file = describe(f"def f(a: u8[N]):\n    {', '.join(names)} = a, a + a, a * a\n    return {', '.join(names)}\n")
    words = ["run", file, "--dims", "N=1", "--device", "sim"]
    lines = succeed(*words, env=os.environ | {"LC_ALL": "C"}).splitlines()
    assert [width(line.split("u8[1]")[0]) for line in lines] == [38, 38, 38]
    narrow = succeed(*words, env=os.environ | {"COLUMNS": "35"}).splitlines()
    assert len(narrow) == 4
    assert max(map(width, narrow)) <= 35


def test_colour_needs_a_terminal_and_can_be_refused():
    plain = succeed(*PLAN)
    assert "\x1b" not in plain
    coloured = on_terminal(PLAN, 1000)
    assert coloured != plain == ESCAPE.sub("", coloured)
    assert on_terminal(PLAN, 1000, NO_COLOR="1") == on_terminal(PLAN, 1000, TERM="dumb") == plain
    assert on_terminal([*PLAN, "--json"], 40) == succeed(*PLAN, "--json")


def test_progress_shows_on_a_terminal_until_the_work_ends_and_is_then_erased():
    # The command waits for its input, which comes only once progress has been seen.
    os.mkfifo("x.npy")
    words = ["run", describe("def f(x: u8[N]):\n    return x + x\n"), "x=x.npy", "--device", "sim"]
    with started_on_terminal(words, "stderr") as (process, terminal):
        shown = ""
        while "reading inputs" not in shown:
            shown += os.read(terminal, 1 << 16).decode()
        contents = io.BytesIO()
        np.save(contents, np.array([1, 2], np.uint8))
        Path("x.npy").write_bytes(contents.getvalue())
        shown += rest_of(terminal)
        assert process.stdout.read() == "out0  u8[2]  [2, 4]\n"
    assert re.fullmatch(r"(\x1b\[K\d+\.\d s  [a-z ]+\r)+\x1b\[K", shown)
