"""`risenv trace`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from risenv.cli.options import Overwrite, Set, parse_pairs
from risenv.files import Destination


def trace(
    scene: Annotated[Path, typer.Argument(metavar="SCENE.xml", help="A Sionna RT scene.")],
    env: Annotated[str, typer.Option(help="A site file that gives the area, carriers and positions.")],
    out: Annotated[Path, typer.Option(help="The folder to write, for propagation.scene.")],
    spacing: Annotated[float, typer.Option(help="Between the points of the grid, in metres.")] = 0.2,
    bounces: Annotated[int, typer.Option(min=0, max=10, help="The most interactions on a path.")] = 4,
    paths: Annotated[int, typer.Option(min=1, max=200, help="The strongest paths kept at a point.")] = 10,
    rays: Annotated[int, typer.Option(min=1, max=10**8, help="Rays shot to find paths.")] = 100_000,
    refraction: Annotated[bool, typer.Option("--refraction", help="Let paths pass through walls.")] = False,
    overrides: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Ray-trace a site with Sionna RT. The same command resumes an interrupted run."""
    from rich.console import Console
    from rich.progress import Progress

    from risenv.config.loading import load_config
    from risenv.propagation import tracing
    from risenv.propagation.readers import native

    destination = Destination(out / native.FILE, native.KIND, overwrite)
    config = load_config(env, parse_pairs(overrides)).config
    area, bands = tracing.layout(config)
    points = tracing.grid(area, spacing)
    settings = tracing.Settings(bounces, paths, rays, refraction)
    unfinished = out / ".unfinished"
    with Progress(console=Console(stderr=True), transient=True) as progress:
        sizes = [(len(band.receivers), len(band.surfaces)) for band in bands]
        total = sum((stations + ris) * len(points) + stations * ris for stations, ris in sizes)
        task = progress.add_task("Tracing", total=total)
        by_band = [
            tracing.Tracer(scene, band.carrier, settings, unfinished).scenes(
                points, band, lambda done: progress.advance(task, done)
            )
            for band in bands
        ]
    with destination.write() as scratch:
        native.write([traced for scenes in by_band for traced in scenes], scratch.parent)
    shutil.rmtree(unfinished)

    for scenes in by_band:
        traced, links = scenes[0], {tracing.station_title(each.receiver): each.direct for each in scenes}
        links |= {f"the RIS {name!r}": surface.incoming for name, surface in traced.surfaces.items()}
        for end, link in links.items():
            counts = (link.gain != 0).sum(axis=1)
            print(
                f"{traced.carrier / 1e9:g} GHz, to {end}: {len(points):,} points with {counts.min()} to "
                f"{counts.max()} paths; {(counts == 0).sum():,} have none."
            )
    print(f"Saved {out / native.FILE}. Use it with propagation = {{ kind = \"traced\", scene = '{out}' }}")
