"""Reads workloads.toml."""

import argparse
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

Dims = dict[str, int]

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Workload:
    name: str
    file: str
    kernels: int
    dims: dict[str, Dims]
    check: list[Dims]
    ranges: dict[str, list[float | str]] = field(default_factory=dict)
    certain: dict[str, float] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return ROOT / "examples" / self.file

    def words(self, dims: Dims) -> list[str]:
        """What names this workload at `dims` on fuseplan's command line."""
        return [str(self.path), "--fusion", self.name, "--dims", show_dims(dims)]


WORKLOADS = {
    name: Workload(name, **entry) for name, entry in tomllib.loads((ROOT / "bench/workloads.toml").read_text()).items()
}


def show_dims(dims: Dims) -> str:
    return ",".join(f"{name}={value}" for name, value in dims.items())


def named(text: str) -> list[Workload]:
    if unknown := [name for name in text.split(",") if name not in WORKLOADS]:
        raise argparse.ArgumentTypeError(f"there is no workload {unknown[0]!r}; there are {', '.join(WORKLOADS)}")
    return [WORKLOADS[name] for name in text.split(",")]


def add_only_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", type=named, default=list(WORKLOADS.values()), metavar="NAME,...", help="workloads")
