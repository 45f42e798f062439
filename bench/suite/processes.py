"""Runs programs that must end by a deadline."""

import contextlib
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Deadline:
    at: float

    @staticmethod
    def after(seconds: float) -> "Deadline":
        return Deadline(time.monotonic() + seconds)

    def left(self) -> float:
        return max(0.0, self.at - time.monotonic())

    def share(self, fraction: float) -> "Deadline":
        """The end of this fraction of the time that is left."""
        return Deadline.after(fraction * self.left())


@dataclass(frozen=True)
class Ended:
    status: int | None  # None where the deadline came first.
    stdout: str = ""
    stderr: str = ""

    def tail(self) -> str:
        return f"status {self.status}\n{self.stdout[-3000:]}{self.stderr[-3000:]}".strip()


def run(
    command: list[str],
    deadline: Deadline,
    env: dict[str, str] | None = None,
    folder: Path | None = None,
    patience: float = 60,
) -> Ended:
    """A program that takes more than `patience` seconds has failed; one that meets the deadline first has not."""
    if deadline.left() == 0:
        return Ended(None)
    with subprocess.Popen(
        command,
        env=os.environ | (env or {}),
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=min(patience, deadline.left()))
            return Ended(process.returncode, stdout, stderr)
        except subprocess.TimeoutExpired:
            pass
        finally:
            # Its own children, such as compilers, go with it, so that none disturbs a later timing.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        stdout, stderr = process.communicate()
    if deadline.left() == 0:
        return Ended(None, stdout, stderr)
    return Ended(process.returncode, stdout, f"{stderr}\nit was stopped after {patience:g} s")
