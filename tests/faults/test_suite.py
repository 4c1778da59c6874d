"""The short version of `python -m benchmarks.faults`: each kind of fault once."""

import sys

import pytest

from benchmarks.faults.kinds import KINDS
from benchmarks.faults.suite import run_suite, schedule


@pytest.mark.skipif(sys.platform != "linux", reason="sets the file size limit of a running process")
def test_no_fault_changes_a_score_an_incident_or_a_model(tmp_path):
    outcome = run_suite(tmp_path, schedule(len(KINDS), seed=7), rows=20_000, streams=4, seed=7)

    assert outcome.audit.differences == []
    assert len(outcome.faults) == len(KINDS)
    assert outcome.audit.scores_compared > 0.9 * outcome.audit.rows > 10_000
    assert outcome.audit.incidents > 0
    assert any("memory limit" in cause for cause in outcome.retries)
