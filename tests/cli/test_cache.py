"""The disk cache between processes."""

import ctypes
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from command import DEVICE, PROGRAM, call, example, succeed

AGREES = "the evaluator agrees\n"


def words(width=64):
    return ["run", *example("add_rms_norm"), "--dims", f"M=2,H={width}", "--device", DEVICE, "--check"]


def cache():
    return Path(os.environ["FUSEPLAN_CACHE_DIR"])


def entries():
    return int(re.search(r"entries +(\d+)", succeed("cache", "info"))[1])


def nvrtc_loaded(*command, **env):
    """The library's path, if the command loads it."""
    done = call(*command, env=os.environ | {"LD_DEBUG": "files"} | env)
    assert done.returncode == 0, done.stderr
    found = re.search(r"calling init: (\S*libnvrtc\.so\S*)", done.stderr)
    return found and Path(found[1])


def test_a_hit_loads_no_nvrtc_and_commands_share_entries():
    assert nvrtc_loaded("compile", *example("add_rms_norm"), "--dims", "M=2,H=64", "-o", "first")
    assert not nvrtc_loaded("compile", *example("add_rms_norm"), "--dims", "M=3,H=64", "-o", "second")
    assert Path("first/add_rms_norm.cubin").read_bytes() == Path("second/add_rms_norm.cubin").read_bytes()
    assert not nvrtc_loaded(*words())
    assert nvrtc_loaded(*words(), "--no-cache")
    assert nvrtc_loaded(*words(4096), "--no-cache")
    assert entries() == 1
    assert succeed("cache", "clear") == f"removed 1 entry from {cache()}\n"
    assert nvrtc_loaded(*words())


def test_another_build_of_nvrtc_misses_and_another_place_for_it_does_not():
    library = nvrtc_loaded(*words())
    for builtins in library.parent.glob("libnvrtc-builtins.so*"):
        Path(builtins.name).symlink_to(builtins)
    copy = Path(library.name).absolute()
    copy.write_bytes(library.read_bytes())
    assert not nvrtc_loaded(*words(), FUSEPLAN_NVRTC=str(copy))
    with copy.open("ab") as file:
        file.write(b"\0")
    assert nvrtc_loaded(*words(), FUSEPLAN_NVRTC=str(copy)) == copy


def test_sixteen_processes_fill_one_cache_though_some_are_killed():
    widths = [64, 77, 4096, 1000]
    runs = [
        subprocess.Popen([PROGRAM, *map(str, words(widths[at % 4]))], stdout=subprocess.PIPE, text=True)
        for at in range(16)
    ]
    # Three die early, and three when the first entry is being written.
    for at in range(6):
        while at >= 3 and not any(cache().iterdir()) and runs[-1].poll() is None:
            time.sleep(0.0005)
        runs[at].kill()
    outputs = [run.communicate()[0] for run in runs]
    assert all(run.returncode == 0 for run in runs[6:])
    assert all(text.endswith(AGREES) for run, text in zip(runs, outputs, strict=True) if run.returncode == 0)
    assert entries() == 4
    assert not any(nvrtc_loaded(*words(width)) for width in widths)


def limit_files(handler):
    def limit():
        signal.signal(signal.SIGXFSZ, handler)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    return limit


def test_a_writer_that_dies_halfway_leaves_no_entry():
    assert call(*words(), preexec_fn=limit_files(signal.SIG_DFL)).returncode != 0
    assert (len(list(cache().glob("*/*.partial"))), entries()) == (1, 0)
    assert succeed(*words()).endswith(AGREES)
    succeed("cache", "clear")
    assert not any(cache().iterdir())


def test_a_full_disk_costs_only_the_hit():
    assert succeed(*words(), preexec_fn=limit_files(signal.SIG_IGN)).endswith(AGREES)
    assert not list(cache().glob("*/*"))


def test_a_read_only_cache_gives_its_hits_and_takes_no_more():
    def obey_permissions():
        drop_capability, override_permissions = 24, 1
        ctypes.CDLL(None).prctl(drop_capability, override_permissions, 0, 0, 0)

    succeed(*words())
    folders = [cache(), *cache().glob("*")]
    for path in folders:
        path.chmod(0o555)
    if subprocess.run(["mkdir", cache() / "x"], preexec_fn=obey_permissions, check=False).returncode == 0:
        pytest.skip("this user can write anywhere")
    for width in (64, 4096):
        assert succeed(*words(width), preexec_fn=obey_permissions).endswith(AGREES)
    assert entries() == 1
    for path in folders:
        path.chmod(0o755)
