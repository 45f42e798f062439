"""Lays out the Python package of a build folder as pip would install it, for the tests and the benchmarks."""

import shutil
import sysconfig
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def module_for_this_python(modules: list[Path]) -> Path | None:
    return next((each for each in modules if each.name == f"_core{sysconfig.get_config_var('EXT_SUFFIX')}"), None)


def stage_package(module: Path, site: Path) -> None:
    """`site` then belongs on `sys.path`. The command is left out."""
    shutil.copytree(ROOT / "python/fuseplan", site / "fuseplan", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(module, site / "fuseplan")
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    metadata = site / "fuseplan-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: fuseplan\nVersion: 0\n")
    with (metadata / "entry_points.txt").open("w") as file:
        for group, entries in groups.items():
            file.writelines([f"[{group}]\n", *(f"{name} = {target}\n" for name, target in entries.items())])
