"""Recording an environment's own episodes."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from risenv.episodes.dataset import dataset
from risenv.episodes.recording.header import encode_header
from risenv.episodes.recording.writer import check_destination, open_writer
from risenv.episodes.sources import EnvLike, Overrides, Source, open_source
from risenv.episodes.splits import SPLITS, check_split
from risenv.errors import RisenvError
from risenv.files import PathLike

EPISODES = 100
_SIZE_SAMPLE = 20


def record(
    path: PathLike,
    env: EnvLike = "RISTrack",
    episodes: int | Mapping[str, int | None] | None = None,
    *,
    config: Overrides | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> dict[str, int]:
    """Write the first episodes of an environment's splits, and return how many of each.

    The file replays them bit for bit.

    Args:
        path: A new `.h5` file.
        episodes: How many of every split, or by split for only those. None is 100, or all that a
            recording has.
        config: Overrides.
    """
    check_destination(path, overwrite)
    source = open_source(env, config)
    counts = _counts(source, episodes)
    source.blocks(next(iter(counts)), 0)  # a task that has no episodes refuses here, before any file is made
    total = sum(counts.values())
    header = encode_header(source.site, source.headline, source.source_domain, source.description)
    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not (progress and console.is_terminal))
    with open_writer(path, header, overwrite) as writer, bar:
        task = bar.add_task("Recording", total=total)
        played = ((split, index) for split, count in counts.items() for index in range(count))
        for done, (split, index) in enumerate(played):
            if done == _SIZE_SAMPLE:
                _check_room(Path(path), writer.csi_bytes / done * (total - done))
            writer.begin(split)
            for block in source.blocks(split, index):
                writer.add(block)
            bar.advance(task)
    return counts


def _counts(source: Source, episodes: int | Mapping[str, int | None] | None) -> dict[str, int]:
    if not isinstance(episodes, Mapping):
        episodes = {split: episodes for split in SPLITS if source.count(split) != 0}
    counts = {}
    for split, count in episodes.items():
        check_split(split)
        endless = source.count(split) is None
        counts[split] = len(dataset(source, split, EPISODES if count is None and endless else count))
    if not any(counts.values()):
        raise RisenvError("A recording needs at least one episode.")
    return counts


def _check_room(path: Path, needed: float) -> None:
    free = shutil.disk_usage(path.parent).free
    if needed > free:
        raise RisenvError(
            f"{path} would take about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free."
        )
