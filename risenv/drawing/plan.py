"""A site seen from above."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from risenv.arrays import FloatArray
from risenv.drawing.style import FAINT, FLOOR, INK, SURFACE, VERBATIM
from risenv.site import Site, Stream


@dataclass
class _Device:
    """Hardware at one spot of the plan; `normal` is None for an antenna array."""

    position: FloatArray
    normal: FloatArray | None
    names: list[str]


def first_hops(site: Site, stream: Stream) -> FloatArray:
    """Where the UE's signal first arrives, shape (places, 3): the centres of surfaces or a receiver."""
    hops = [surface.position for surface in _surfaces(site, stream)]
    is_direct = site.pilots[stream.band].direct if stream.kind == "pilots" else stream.kind == "direct"
    return np.array(hops + [stream.ports.mean(axis=0)] * (is_direct or not hops))


def draw_plan(ax: Axes, site: Site, *, square: bool = False) -> None:
    """Draw the area, the receivers and the surfaces with their facing, and frame them at equal scale.

    Args:
        square: Show as many metres across as up, so that square axes keep their size.
    """
    low, size = site.area.low, site.area.size
    ax.add_patch(Rectangle((low[0], low[1]), size[0], size[1], fc=FLOOR, ec=FAINT, lw=1.5, zorder=0))

    ports = np.concatenate([stream.ports for stream in site.streams.values()])
    spots = np.concatenate([ports, *(first_hops(site, stream) for stream in site.streams.values())])
    corners = np.vstack([low, site.area.high, spots])[:, :2]
    middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
    extent = np.ptp(corners, axis=0)
    longest = max(float(extent.max()), 1.0)
    half = np.maximum(extent, longest if square else longest / 4) / 2 + 0.1 * longest
    ax.set(xlim=(middle[0] - half[0], middle[0] + half[0]), ylim=(middle[1] - half[1], middle[1] + half[1]))
    ax.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")

    devices = _devices(site, tolerance=0.02 * longest)
    for stream in site.streams.values():
        if np.ptp(stream.ports[:, :2], axis=0).max() > 0.04 * longest:  # antennas spread over the site
            ax.plot(*stream.ports[:, :2].T, "^", color=INK, ms=3.5, mew=0, zorder=4)
    for device in devices:
        # A label goes on the side away from close neighbours, or else away from the middle.
        offsets = np.array([(device.position - other.position)[:2] for other in devices])
        apart = offsets[np.linalg.norm(offsets, axis=1) < 0.15 * longest, 1].sum()
        _draw_device(ax, device, above=(apart or device.position[1] - middle[1]) > 0)


def _devices(site: Site, tolerance: float) -> list[_Device]:
    """The site's hardware, with that of several bands merged where it stands on one mast."""
    devices: list[_Device] = []

    def add(position: FloatArray, normal: FloatArray | None, name: str) -> None:
        for device in devices:
            near = np.linalg.norm((device.position - position)[:2]) <= tolerance
            if near and np.array_equal(device.normal, normal):  # type: ignore[arg-type]
                device.names += [] if name in device.names else [name]
                return
        devices.append(_Device(position, normal, [name]))

    for name, stream in site.streams.items():
        pilots = site.pilots.get(stream.band)
        if stream.kind != "dma" and not (pilots and pilots.waveguide):
            add(stream.ports.mean(axis=0), None, stream.receiver or "receiver")
        for surface in _surfaces(site, stream, name):
            add(surface.position, surface.normal, surface.names[0])
    return devices


def _surfaces(site: Site, stream: Stream, stream_name: str = "") -> list[_Device]:
    """The RISs or the DMA that a stream is heard through."""
    if stream.kind == "pilots":
        pilots = site.pilots[stream.band]
        found = [
            (surface.name, pilots.elements[span], surface.normal)
            for surface, span in zip(pilots.surfaces, pilots.spans, strict=True)
        ]
    elif stream.elements is not None and stream.normal is not None:
        prefix = "_".join(filter(None, [stream.band, stream.receiver])) + "_"
        name = "dma" if stream.kind == "dma" else stream_name.removeprefix(prefix)
        found = [(name, stream.elements.reshape(-1, 3), stream.normal)]
    else:
        found = []
    labels = {"ris": "RIS", "dma": f"{stream.receiver} (DMA)" if stream.receiver else "DMA"}
    return [_Device(points.mean(axis=0), normal, [labels.get(name, name)]) for name, points, normal in found]


def _draw_device(ax: Axes, device: _Device, above: bool) -> None:
    x, y = device.position[:2]
    label, colour = ", ".join(device.names), SURFACE
    if device.normal is None:
        colour = INK
        ax.plot(x, y, "^", color=colour, ms=9, mec="white", zorder=4)
    elif (level := np.linalg.norm(device.normal[:2])) < 0.2:
        label += " (faces up)" if device.normal[2] > 0 else " (faces down)"
        ax.plot(x, y, "s", color=colour, ms=9, mec="white", zorder=4)
    else:
        east, north = device.normal[:2] / level
        bar = MarkerStyle("|", transform=Affine2D().rotate(np.arctan2(north, east)))
        ax.plot(x, y, marker=bar, color=colour, ms=18, mew=4, zorder=4)
        arrow = {"arrowstyle": "<|-", "color": colour, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", (x, y), (16 * east, 16 * north), textcoords="offset points", arrowprops=arrow)
        above = north < 0 if abs(north) > 0.3 else above
    ax.annotate(
        label,
        (x, y),
        (0, 10 if above else -10),
        textcoords="offset points",
        ha="center",
        va="bottom" if above else "top",
        color=colour,
        fontsize=8,
        bbox={"boxstyle": "round,pad=0.15", "fc": "white", "lw": 0, "alpha": 0.8},
        zorder=4,
        **VERBATIM,
    )
