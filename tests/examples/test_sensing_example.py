"""The example that trains an agent to point pilots."""

import runpy
import sys
from pathlib import Path


def test_it_trains_and_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "--quick"])
    results = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "sense_with_sb3.py"))["results"]
    assert set(results.summary().dropna(subset="score").tracker) == {"PolicyTracker", "centre"}
