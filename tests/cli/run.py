"""Runs this folder's tests, or tells Meson that they are skipped. Its arguments go to pytest."""

import importlib.util
import sys
from pathlib import Path

SKIPPED = 77

if missing := [name for name in ("pytest", "numpy", "ml_dtypes", "safetensors") if not importlib.util.find_spec(name)]:
    print(f"{sys.executable} lacks {', '.join(missing)}; `./dev test` installs them")
    sys.exit(SKIPPED)

sys.dont_write_bytecode = True

sys.path += [str(Path(__file__).parents[2] / folder) for folder in ("bench", "tools")]

import pytest  # noqa: E402

sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", str(Path(__file__).parent), *sys.argv[1:]]))
