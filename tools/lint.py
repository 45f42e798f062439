"""Checks, or formats, the files that .gitignore leaves."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tidy import run_tidy

ROOT = Path(__file__).resolve().parent.parent


def project_files(paths: list[Path]) -> list[Path]:
    # An empty repository of its own lets Git apply .gitignore in a copy of the sources too.
    with tempfile.TemporaryDirectory() as empty:
        subprocess.run(["git", "init", "--quiet", "--bare", empty], check=True)
        command = ["git", f"--git-dir={empty}", "--work-tree=.", "ls-files", "-z", "--others", "--exclude-standard"]
        names = subprocess.check_output([*command, "--", *paths], cwd=ROOT, text=True).split("\0")
    return sorted({Path(name) for name in names if (ROOT / name).is_file()})


def is_shell(file: Path) -> bool:
    return file.suffix == ".sh" or (not file.suffix and (ROOT / file).read_bytes().startswith(b"#!/usr/bin/env bash"))


def program(*words: str) -> Callable[[list[Path]], bool]:
    return lambda files: subprocess.run([*words, *files], cwd=ROOT, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="files or folders; default: all")
    parser.add_argument("--no-tidy", action="store_true", help="leave out clang-tidy, the only slow check")
    parser.add_argument("--fix", action="store_true", help="format instead of checking")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a configured build folder")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    for path in options.paths:
        if not path.exists() or not path.resolve().is_relative_to(ROOT):
            parser.error(f"{path} is not a file or folder of this project")

    files = project_files([path.resolve() for path in options.paths])
    cpp = [file for file in files if file.suffix in (".cpp", ".hpp", ".cuh")]
    python = [file for file in files if file.suffix in (".py", ".pyi")]
    steps = [
        ("clang-format", program("clang-format-19", "-i"), cpp),
        ("ruff's order of imports", program("ruff", "check", "--quiet", "--select", "I", "--fix"), python),
        ("ruff format", program("ruff", "format", "--quiet"), python),
    ]
    if not options.fix:
        ours = [ROOT / file for file in cpp if file.suffix != ".cuh" and file.parts[0] != "third_party"]
        host_cpp = [] if options.no_tidy else ours
        steps = [
            ("clang-format", program("clang-format-19", "--dry-run", "--Werror"), cpp),
            ("shellcheck", program("shellcheck", "--external-sources"), [file for file in files if is_shell(file)]),
            ("ruff format", program("ruff", "format", "--quiet", "--diff"), python),
            ("ruff", program("ruff", "check", "--quiet"), python),
            ("mypy", program("mypy", "--no-error-summary"), [file for file in python if file.parts[0] != "tests"]),
            ("clang-tidy", lambda chosen: run_tidy(ROOT, options.build, chosen, options.jobs), host_cpp),
        ]
    all_good = True
    for name, check, chosen in steps:
        if chosen:
            start = time.monotonic()
            good = check(chosen)
            print(f"{name}: {'ok' if good else 'FAILED'}, {len(chosen)} files, {time.monotonic() - start:.0f} s")
            sys.stdout.flush()
            all_good &= good
    return 0 if all_good else 1


if __name__ == "__main__":
    sys.exit(main())
