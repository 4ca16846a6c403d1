"""One episode of a tracker or a policy, as a GIF or a PNG."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from risenv.episodes.sources import EnvLike, Overrides, Source, open_source
from risenv.episodes.splits import SPLITS, parse_episode_id
from risenv.errors import RisenvError
from risenv.evaluation.domains import command_line, domain_of
from risenv.evaluation.execution.jobs import Bench, Job, Match
from risenv.evaluation.players.entries import Entry, as_entries
from risenv.evaluation.players.provenance import Domain
from risenv.evaluation.settings import spell
from risenv.evaluation.tasks import load_task
from risenv.files import atomic

MAX_FRAMES = 200
_LAST_FRAME_SECONDS = 1.5


def film(
    player: Any,
    env: EnvLike,
    out: Path,
    *,
    config: Overrides | None = None,
    episode: str | None = None,
    fps: float = 5,
    options: Mapping[str, Any] | None = None,
) -> int:
    """Play one episode, save its pictures, and return how many there are.

    A GIF has a frame for each step, or about `MAX_FRAMES` at even times if there are more. A PNG is the last.
    """
    kind = out.suffix.lower()
    if kind not in (".gif", ".png"):
        raise RisenvError(f"{out}: the name must end in .gif or .png.")
    source = open_source(env, config)
    domain = domain_of(env, config, source)
    if episode is None:
        episode = next(f"{split}/0" for split in ("test", *SPLITS) if source.count(split) != 0)
    split, index = parse_episode_id(f"test/{episode}" if episode.isdecimal() else episode)
    (entry,) = as_entries(player, options)
    made = _ready(entry, source, domain)
    title = ", ".join([f"{entry.label} on {domain.name}", f"{split}/{index}", *spell(domain.overrides)])
    moments = load_task(source.task).replay.moments(made, source, split, index, title)

    frames, drawn_slot, pending = [], -1, None
    for time, draw in moments:
        slot = int(time / source.site.duration * MAX_FRAMES + 1e-6)
        pending = draw
        if kind == ".gif" and slot > drawn_slot:
            frames.append(_indexed(draw()))
            drawn_slot, pending = slot, None
    if pending is not None:
        frames.append(_indexed(pending()) if kind == ".gif" else Image.fromarray(pending()))

    milliseconds = [1000 / fps] * (len(frames) - 1) + [1000 * _LAST_FRAME_SECONDS]
    with atomic(out) as scratch:
        if kind == ".gif":
            rest = frames[1:]
            frames[0].save(
                scratch, save_all=True, append_images=rest, duration=milliseconds, loop=0, optimize=False
            )
        else:
            frames[0].save(scratch)
    return len(frames)


def _ready(entry: Entry, source: Source, domain: Domain) -> Any:
    """The tracker or policy, if an evaluation would take it."""
    training = command_line("train", entry.target, domain, entry.options, out="weights.safetensors")
    bench = Bench([0, 0])
    if problem := bench.run(Match(entry, source, training, version("risenv")), Job()).problem:
        raise RisenvError(f"{entry.label} cannot run on {domain.name}: {problem.message}")
    return bench.player


def _indexed(frame: NDArray[np.uint8]) -> Image.Image:
    """In a GIF's 256 colours."""
    return Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE)
