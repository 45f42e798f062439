"""Runs clang-tidy on combined translation units.

Most of clang-tidy's time on one source goes to the headers of Boost and the standard library. So sources are included,
many at a time, into one file, and those headers are read once for all of them. Sources whose file-local names clash go
to different units, and a unit that still does not compile is halved until it does.
"""

import json
import re
import shlex
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

MOST_LINES = 5000  # Keeps a unit near a minute, so that the cores finish together.

# In formatted code, only what is declared at namespace scope starts in the first column.
DECLARATION = re.compile(
    r"^(?:struct|class|enum class|enum|using|concept) (\w+)|^\w[^(={;\n]*?\b(\w+)(?:[({;]| =)", re.M
)
LOCAL_SCOPE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.M | re.S)
FINDING = re.compile(r"^(?=\S+:\d+:\d+: (?:warning|error): )", re.M)


@dataclass
class Unit:
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    lines: int = 0


def local_names(text: str) -> set[str]:
    scopes = "\n".join(LOCAL_SCOPE.findall(text))
    return {kind or other for kind, other in DECLARATION.findall(scopes)} - {"TEST_CASE", "TEST_CASE_FIXTURE"}


def compile_flags(build: Path) -> list[str]:
    """Every flag of the build that changes what the compiler reads."""
    commands = json.loads((build / "compile_commands.json").read_text())
    words = (word for entry in commands for word in shlex.split(entry["command"]))
    return sorted({word for word in words if word.startswith(("-D", "-std", "-isystem"))})


def combine(root: Path, files: list[Path]) -> list[Unit]:
    """Puts each file that no other includes into the first unit that has room for it, among those of its top folder."""
    texts = {file: file.read_text() for file in files}
    paths = {path for text in texts.values() for path in re.findall(r'^#include [<"](.*)[>"]', text, re.M)}
    included = {folder / path for folder in (root, root / "include") for path in paths}
    units: dict[str, list[Unit]] = {}
    for file, text in texts.items():
        if file in included:
            continue
        # Two programs can't share a unit, so `main` counts as a local name.
        names = local_names(text) | set(re.findall(r"^int (main)\(", text, re.M))
        lines = text.count("\n")
        # The tests' main is a macro's work, which must come before any other reading of doctest.h.
        folder = str(file) if "DOCTEST_CONFIG_IMPLEMENT" in text else file.relative_to(root).parts[0]
        candidates = units.setdefault(folder, [])
        unit = next((u for u in candidates if not u.names & names and u.lines + lines <= MOST_LINES), None)
        if unit is None:
            candidates.append(unit := Unit())
        unit.files.append(file)
        unit.names |= names
        unit.lines += lines
    return sorted((unit for group in units.values() for unit in group), key=lambda unit: -unit.lines)


def findings(root: Path, files: list[Path], flags: list[str]) -> list[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as combined:
        combined.writelines(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in files)
        combined.flush()
        command = ["clang-tidy-19", "--quiet", f"--config-file={root / '.clang-tidy'}", combined.name, "--"]
        done = subprocess.run(
            [*command, *flags, f"-I{root}", f"-I{root / 'include'}"], capture_output=True, text=True, check=False
        )
    if "[clang-diagnostic-error]" in done.stdout and len(files) > 1:
        clash = next(line for line in done.stdout.splitlines() if "[clang-diagnostic-error]" in line)
        print(f"note: halving a unit of {len(files)} files, which is slower, because of {clash}", flush=True)
        half = len(files) // 2
        return findings(root, files[:half], flags) + findings(root, files[half:], flags)
    found = [text.replace(f"{root}/", "") for text in FINDING.split(done.stdout) if text.strip()]
    return found if found or done.returncode == 0 else [f"clang-tidy failed on {files[0]}:\n{done.stderr}"]


def run_tidy(root: Path, build: Path, files: list[Path], jobs: int) -> bool:
    """Prints each finding in `files`, and in the headers that they include, once. True if there is none."""
    flags = compile_flags(build)
    seen = set()
    with ThreadPoolExecutor(jobs) as pool:
        for found in pool.map(lambda unit: findings(root, unit.files, flags), combine(root, files)):
            for text in found:
                if (place := text.splitlines()[0]) not in seen:
                    seen.add(place)
                    print(text, end="", flush=True)
    return not seen
