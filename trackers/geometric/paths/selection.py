"""Which of a site's streams are read, and whether they can place a UE."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from risenv.arrays import FloatArray
from risenv.bound.csi import position_bound
from risenv.errors import Unsupported
from risenv.site import Site
from trackers.geometric.paths.links import Link

MAX_RANGE_ALIASES = 8  # across the area
PROBES = np.array([[0.31, 0.58, 0.23], [0.83, 0.19, 0.67]])  # shares of the area's size


def make_links(site: Site, port_phases: Mapping[str, FloatArray] | None = None) -> list[Link]:
    """The links whose paths can be found. Raises `Unsupported` if they cannot place a UE."""
    if piloted := [name for name, stream in site.streams.items() if stream.kind == "pilots"]:
        raise Unsupported(f"{piloted[0]} holds pilots, not each element's channel: use bayes")
    links, reasons = [], []
    for name in sorted(site.streams):
        try:
            links.append(Link(site, name, (port_phases or {}).get(name)))
        except Unsupported as reason:
            reasons.append(str(reason))
    if links:
        if not (why := _why_not(site, links)):
            return links
        reasons.append(why)
    raise Unsupported(f"{'; '.join(reasons)}. Train radiomap here: it needs no geometry")


def _why_not(site: Site, links: list[Link]) -> str:
    """Why the links would know less than the area's centre does; empty if they would not."""
    names, size = " and ".join(link.name for link in links), float(np.linalg.norm(site.area.size))
    usable = replace(site, streams={link.name: link.stream for link in links})
    if not np.isfinite(position_bound(usable, site.area.low + site.area.size * PROBES)).any():
        return f"the lengths and angles of {names} do not determine a position"
    if len({link.device for link in links if link.geometry["periods"][2]}) > 1:
        return ""  # the rays of two planar arrays cross, whatever their lengths say
    if all(link.resolution > link.geometry["reach"] for link in links):
        finest = min(link.resolution for link in links)
        return f"the bandwidth of {names} cannot tell a line of sight from a path {finest:.0f} m longer"
    if (period := max(link.geometry["periods"][0] for link in links)) < size / MAX_RANGE_ALIASES:
        return f"the subcarriers of {names} are so far apart that lengths repeat every {period:.2g} m"
    return ""
