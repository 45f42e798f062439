"""Runs the Python package's tests, or tells Meson that they are skipped. Further arguments go to pytest.

usage: run.py PART MODULE... [OPTION...]
"""

import importlib.util
import os
import sys
import tempfile
from pathlib import Path

SKIPPED = 77
HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[1] / "tools"))

# For each part, its files and the packages that it needs beyond those of all.
PARTS = {
    "python": (sorted(HERE.glob("test_*.py")), []),
    "jax": ([HERE / "with_jax"], ["jax"]),
    "torch": ([HERE / "with_torch", "--ignore", HERE / "with_torch/test_operations.py"], ["torch"]),
    "torch_operations": ([HERE / "with_torch/test_operations.py"], ["torch"]),
    "package": ([HERE / "as_wheel"], []),
}


def skip(reason):
    print(reason)
    sys.exit(SKIPPED)


def main():
    from stage_package import module_for_this_python, stage_package

    files, needs = PARTS[sys.argv[1]]
    modules = [Path(word) for word in sys.argv[2:] if word.endswith(".so")]
    if missing := [name for name in ("pytest", "numpy", "ml_dtypes", *needs) if not importlib.util.find_spec(name)]:
        skip(f"{sys.executable} lacks {', '.join(missing)}; `./dev test --all` installs what the tests need")
    if sys.argv[1] == "package" and not os.environ.get("FUSEPLAN_TEST_PACKAGE"):
        skip("it builds a wheel from a checkout, which only `./dev test --all` asks for")
    if (module := module_for_this_python(modules)) is None:
        skip(f"the module was not built for Python {sys.version.split()[0]}; name that in Meson's option `python`")

    import pytest

    with tempfile.TemporaryDirectory() as site:
        stage_package(module, Path(site))
        sys.path.insert(0, site)
        os.environ["PYTHONPATH"] = os.pathsep.join([site, *filter(None, [os.environ.get("PYTHONPATH")])])
        os.environ.setdefault("FUSEPLAN_CACHE_DIR", f"{site}/cache")
        options = [word for word in sys.argv[2:] if not word.endswith(".so")]
        return pytest.main(["-q", "-rsf", "-p", "no:cacheprovider", "-p", "no:logging", *map(str, files), *options])


if __name__ == "__main__":
    sys.exit(main())
