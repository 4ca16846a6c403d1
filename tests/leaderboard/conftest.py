from dataclasses import replace

import numpy as np
import pytest

import risenv
from risenv.evaluation.results.result import Problem
from tests.evaluation.conftest import project  # noqa: F401
from tests.evaluation.support import AWKWARD_NAMES, domain, made_up, stage


@pytest.fixture(scope="session")
def board(tmp_path_factory):
    """A leaderboard with awkward names, a tie, seeds, a failure, a second variant and a sweep."""
    errors, wobble = np.random.default_rng(0).uniform(0.5, 1.5, 20), np.resize([0.1, -0.1], 20)
    errors /= errors.mean()
    scales = dict(zip(AWKWARD_NAMES, [2, 9, 30, 100, 400], strict=True))
    results = [made_up(name, scale * errors) for name, scale in scales.items()]
    results += [made_up("twin", 2.01 * errors + wobble)]
    results += [
        made_up(
            f"net@s{seed}",
            errors * (3 + seed),
            None,
            [stage(seed=seed)],
            target="net",
            weights_hash=str(seed),
        )
        for seed in range(3)
    ]
    results += [
        replace(made_up("broken", errors), problem=Problem(kind="error", message="<b>bad</b> | 100%"))
    ]
    results += [made_up(AWKWARD_NAMES[1], errors, domain("../<i>site"))]
    results += [made_up("twin", errors / snr, domain(**{"noise.snr_db": snr})) for snr in (5, 20)]
    folder = tmp_path_factory.mktemp("leaderboard") / "board"
    risenv.write_leaderboard(risenv.Results(results), folder, title="</title><u>Ours")
    return folder
