"""The parts of the bundle's script that its rehearsal does not reach: times, failures and deadlines."""

import sys

import pytest

from suite import stages
from suite.processes import Deadline, Ended, run
from suite.results import Measurement, Results, Step, report
from tally import tally
from workloads import WORKLOADS

SLEEP = [sys.executable, "-c", "import time; time.sleep(600)"]


def test_the_report_compares_our_time_with_the_copy_and_the_fastest_peer():
    profile = {"time": {"seconds": 100e-6, "copy_seconds": 90e-6}}
    results = Results("cuda", {"GPU": "a card"})
    results.measurements.append(Measurement("axpy", "large", {}, profile, {"eager": 300e-6, "compiled_graph": 125e-6}))
    results.measurements.append(Measurement("rope", "small", {}, profile))
    results.steps += [Step("test", "adt", "failed", "status 1"), Step("peer time", "rope:small", "skipped", "too late")]
    lines = [" ".join(line.replace("|", "").split()) for line in report(results).splitlines()]
    assert "axpy large 100.0 90.0 300.0 - - 125.0 - 0.90 1.25" in lines
    assert "rope small 100.0 90.0 - - - - - 0.90 -" in lines
    assert "peer time: 1 skipped (too late): rope:small" in lines
    assert (lines[0], lines[-1]) == ("FAILED test adt: status 1", "0 passed, 1 failed")


def test_the_summaries_take_the_better_of_static_and_dynamic_shapes_and_name_what_falls_short(monkeypatch, tmp_path):
    def measured(name, size, copy, **peers):
        return Measurement(name, size, {}, {"time": {"seconds": 1.0, "copy_seconds": copy}}, peers)

    cases = [measured("axpy", "large", 0.95, compiled=2), measured("axpy", "small", 1, compiled=16, compiled_graph=1)]
    cases += [measured("rope", "large", 0.8, compiled=0.5), measured("softmax_rows", "long", 0.1, compiled=99)]
    answer = '{"task": "time_dynamic:axpy:large:small", "seconds": {"large": 3, "small": 8}, "error": ""}'
    processes = iter([Ended(None, answer)])
    monkeypatch.setattr(stages, "run", lambda *_, **__: next(processes))
    workloads = [WORKLOADS["axpy"], WORKLOADS["rope"]]
    steps = stages.Peers("cuda", tmp_path, {}).time_dynamic(workloads, ["small", "long", "large"], cases, Deadline(0))
    assert [step.verdict for step in steps] == ["passed", "skipped"]
    lines = [" ".join(line.replace("|", "").split()) for line in report(Results("cuda", {}, steps, cases)).splitlines()]
    assert "Large sizes at 0.9 of a device copy's rate or better: 1 of 2 timed; below it: rope 0.800" in lines
    assert "Large sizes at torch.compile's rate or better: 1 of 2 timed; below it: rope 0.500" in lines
    assert "static shapes 1.00 (2) not measured 16.00 (1) 2.52 (3)" in lines
    assert "the better of static and dynamic 2.00 (1) not measured 8.00 (1) 4.00 (2)" in lines


def test_a_program_that_hangs_fails_and_one_that_meets_the_deadline_is_skipped():
    assert stages.judge("", "", run(SLEEP, Deadline.after(600), patience=0.01)).verdict == "failed"
    assert stages.judge("", "", run(SLEEP, Deadline.after(0.01))).verdict == "skipped"


def test_the_peers_go_on_after_an_error_and_after_a_crash(monkeypatch, tmp_path):
    def answer(task, error=""):
        return f'{{"task": "time:{task}", "seconds": {{"eager": 1.0}}, "error": "{error}"}}\n'

    processes = iter([Ended(1, answer("a") + answer("b", "no memory")), Ended(-11, answer("c")), Ended(None)])
    monkeypatch.setattr(stages, "run", lambda *_, **__: next(processes))
    peers = stages.Peers("cuda", tmp_path, {})
    steps = peers.do([f"time:{name}" for name in "abcde"], Deadline.after(600))
    assert [step.name for step in steps] == list("abcde")
    assert [step.verdict for step in steps] == ["passed", "failed", "passed", "failed", "skipped"]
    assert peers.seconds["time:c"] == {"eager": 1.0}


@pytest.mark.parametrize(
    ("output", "succeeded", "counts"),
    [
        ("[doctest] test cases: 56 | 54 passed | 2 failed | 0 skipped\n[doctest] assertions: 9 passed", False, (54, 2)),
        ("..F\n1 failed, 126 passed, 2 skipped, 3 errors in 17.64s\n", False, (126, 4)),
        ("[doctest] test cases: 5 | 5 passed | 0 failed | 0 skipped\n", False, (5, 1)),
        ("Segmentation fault\n", False, (0, 1)),
        ("900 passed, 0 failed\n", True, (1, 0)),
    ],
    ids=["doctest", "pytest", "a failure after the summary", "a crash", "the fuzzer"],
)
def test_cases_are_counted_and_no_failure_is_lost(output, succeeded, counts):
    assert tally(output, succeeded) == counts
