"""`risenv render`."""

from pathlib import Path
from typing import Annotated

import typer

from risenv.cli import outputs
from risenv.cli.options import Env, Options, Overwrite, Set, TrackerName, parse_pairs
from risenv.errors import RisenvError
from risenv.files import Destination


def render(
    tracker: TrackerName,
    env: Env = "RISTrack",
    out: Annotated[Path, typer.Option(help="A .gif of the episode, or a .png of its end.")] = Path(
        "track.gif"
    ),
    episode: Annotated[
        str | None, typer.Option(metavar="ID", help="As in 12 or validation/3.  [default: test/0]")
    ] = None,
    fps: Annotated[float, typer.Option(min=0.1, max=50, help="Frames a second in a GIF.")] = 5,
    overrides: Set = None,
    option: Options = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw one episode of a tracker or a policy."""
    if (suffix := out.suffix.lower()) not in (".gif", ".png"):
        raise RisenvError(f"{out}: the name must end in .gif or .png.")
    destination = Destination(out, outputs.picture(suffix, "render"), overwrite)

    from risenv.evaluation.film import film

    config, options = parse_pairs(overrides), parse_pairs(option, "--option")
    with destination.write() as scratch:
        frames = film(tracker, env, scratch, config=config, episode=episode, fps=fps, options=options)
        outputs.sign(scratch, "render")
    print(f"Saved {out}" + (f" ({frames} frames)." if frames > 1 else "."))
