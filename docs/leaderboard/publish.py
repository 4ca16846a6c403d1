"""Make the published leaderboard: every built-in tracker and policy on every variant that it supports.

A stored result is kept if its first episodes replay to the same scores. The rest are computed and stored.
"""

import argparse
import shlex
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import risenv
from risenv.config.variants import about, variant_names
from risenv.evaluation.execution.pools import usable_cores
from risenv.evaluation.players.registry import registered, shipped_weights
from risenv.evaluation.protocols import learns
from risenv.evaluation.results import Result, Results
from risenv.evaluation.results.storage import file_name, read_result
from risenv.evaluation.tasks import plays

HERE = Path(__file__).parent
REPLAYED = 5


def plan(names: list[str]) -> dict[str, list[str]]:
    """Who is scored on each variant. A family's weights serve all of it, and others their own variant."""
    entries = defaultdict(list)
    for name in names:
        player = risenv.make_tracker(name)
        weights = shipped_weights(player)
        if learns(player) and not weights:
            print(f"{name} ships no weights, so it is left out.", file=sys.stderr)
        for variant in variant_names():
            if plays(player, about(variant).task):
                family = about(variant).family
                if family in weights or not learns(player):
                    entries[variant].append(name)
                if variant in weights and variant != family:
                    entries[variant].append(f"{name}@{variant}")
    return entries


def reproduces(replay: Result, stored: Result) -> bool:
    """Whether the stored episodes that were replayed got the same scores, but for rounding."""
    count = min(len(replay.seconds), len(stored.seconds))
    return not count or np.allclose(stored.resized(count).scores, replay.scores[:count], rtol=0.01, atol=1e-4)


def take_stock(
    variant: str, entries: list[str], arguments: argparse.Namespace
) -> tuple[list[Result], list[str]]:
    """The results that need no more work, and the entries that do."""
    ready, missing = [], []
    for replay in risenv.evaluate(entries, variant, episodes=min(REPLAYED, arguments.episodes)):
        path = arguments.results / file_name(replay)
        stored = read_result(path) if path.exists() else None
        if replay.problem:
            ready.append(replay.resized(arguments.episodes, replay.problem))
            continue
        if stored and not reproduces(replay, stored):
            print(f"{stored.tracker} on {variant} no longer gives its stored scores.", file=sys.stderr)
            if not (arguments.missing or arguments.stored_only):
                path.unlink()
            stored = None
        if stored and arguments.strict and stored.card.code_hash != replay.card.code_hash:
            stored = None
        if stored and len(stored.seconds) >= arguments.episodes:
            ready.append(stored.resized(arguments.episodes))
        else:
            # Every evaluation adds the references, so any entry will bring a missing one.
            missing.append(entries[0] if replay.card.reference else replay.tracker)
    return ready, list(dict.fromkeys(missing))


def main() -> None:
    built_in = [name for name, point in registered().items() if getattr(point.dist, "name", "") == "risenv"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=built_in, help="registered names; by default the built-ins"
    )
    parser.add_argument("--also", action="append", default=[], metavar="NAME", help="a submitted entry")
    parser.add_argument("--results", type=Path, default=HERE.parents[1] / "results" / "published")
    parser.add_argument("--out", type=Path, default=HERE)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=usable_cores())
    parser.add_argument("--strict", action="store_true", help="score again whatever has any change of code")
    parser.add_argument("--missing", action="store_true", help="only print the commands that are left to run")
    parser.add_argument("--stored-only", action="store_true", help="leave out what has no stored result")
    arguments = parser.parse_args()

    results: dict[tuple[str, str], Result] = {}
    for variant, entries in sorted(plan(arguments.names + arguments.also).items()):
        ready, missing = take_stock(variant, entries, arguments)
        if missing:
            command = ["risenv", "evaluate", *missing, "--env", variant, "--out", str(arguments.results)]
            print(shlex.join(command), flush=True)
            if not (arguments.missing or arguments.stored_only):
                options = {"episodes": arguments.episodes, "workers": arguments.workers}
                ready += risenv.evaluate(missing, variant, out=arguments.results, **options)
        results |= {(variant, result.tracker): result for result in ready}
    board = Results(results.values())
    if not arguments.missing:
        print(f"Wrote {risenv.write_leaderboard(board, arguments.out, title='The risenv leaderboard')}")
    sys.exit(bool(board.failures))


if __name__ == "__main__":
    try:
        main()
    except risenv.RisenvError as error:
        sys.exit(f"Error: {error}")
