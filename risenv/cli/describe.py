"""`risenv describe`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from risenv.cli.options import Env, Set, parse_pairs

_COLUMNS = ["Stream", "Shape", "GHz", "SNR (dB)", "10% to 90%", "Power (dBm)", "Scale", "Bytes a step"]
_LEGEND = """\
Shapes are (ue antennas, ports, elements or pilots, subcarriers, re/im).
SNR is that of one sample, measured over the area: its mean, and the range of most places.
Power is what the UE must transmit for thermal noise to be this low.
"""


def describe(
    env: Env = "RISTrack",
    overrides: Set = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show an environment's receivers, its streams with their SNRs, and its resolved configuration."""
    from risenv.cli.terminal import say, show_table
    from risenv.episodes.facts import facts
    from risenv.episodes.sources import open_source
    from risenv.evaluation.settings import flatten

    source = open_source(env, parse_pairs(overrides))
    site, found = source.site, facts(source)
    if as_json:
        print(json.dumps(found, indent=1))
        return
    say(source.name, "bold")
    say(f"Area: {site.area.low.round(3).tolist()} to {site.area.high.round(3).tolist()} m")
    say(f"Episode: {site.duration:g} s in frames of {site.frame:g} s; scored by {source.headline}")
    for line in *_hardware(found), *_data(found):
        say(line)
    say(f"Fingerprint: {source.fingerprint}\n")
    show_table(_COLUMNS, [_row(*each) for each in found["streams"].items()], numeric=range(2, len(_COLUMNS)))
    say(_LEGEND)
    for key, value in flatten(source.description).items():
        if value is not None:
            say(f"{key} = {json.dumps(value)}")


def _hardware(found: dict[str, Any]) -> Iterator[str]:
    for receiver in found["receivers"]:
        name = " ".join(filter(None, ["Receiver", receiver["name"], "of", receiver["band"]]))
        station = (
            ""
            if receiver["base_station"] is None
            else f"base station {receiver['base_station']} of the scene, "
        )
        yield f"{name}: {station}at {[round(axis, 3) for axis in receiver['position']]} m"
    for band, pilots in found["pilots"].items():
        phases = f"{pilots['phase_bits']}-bit phases" if pilots["phase_bits"] else "any phase"
        yield (
            f"Pilots of {band}: {pilots['count']:,} a frame, on {pilots['elements']:,} elements "
            f"({', '.join(pilots['surfaces'])}) with {phases}"
            + ", and the direct path" * pilots["direct"]
            + "; their patterns are unknown" * (not pilots["codebook"])
        )


def _data(found: dict[str, Any]) -> Iterator[str]:
    if found["source_domain"]:
        yield f"Source domain: {found['source_domain']}"
    for title, counts in ("Episodes", found["episodes"]), ("Points", found["points"]):
        if any(counts.values()):
            yield f"{title}: " + ", ".join(f"{count:,} {split}" for split, count in counts.items())
    if found["no_path_share"]:
        yield f"No path reaches {found['no_path_share']:.1%} of the places."
    for name, stream in found["streams"].items():
        if (stream["no_path_share"] or 0) > (found["no_path_share"] or 0):
            yield f"{name} has no path at {stream['no_path_share']:.1%} of the places."
    for name, cost in found["grid_cost"].items():
        yield (
            f"Grid: taken from the next point, {cost['spacing']:.3g} m away, a bounced path of {name} is "
            f"off by {cost['angle_deg']:.2g}° ({cost['across']:.2g} m at the UE) and by "
            f"{cost['length'] * 1e3:.2g} mm of length. {cost['unmatched_share']:.1%} of such power is missed."
        )


def _row(name: str, stream: dict[str, Any]) -> list[str]:
    snr, spread, power = stream["snr_db"], stream["snr_range_db"], stream["power_dbm"]
    return [
        name,
        str(stream["shape"]),
        f"{stream['carrier'] / 1e9:g}",
        ("no signal" if stream["noise_variance"] else "no noise") if snr is None else f"{snr:.1f}",
        "" if spread is None else f"{spread[0]:.0f} to {spread[1]:.0f}",
        "" if power is None else f"{power:.0f}",
        f"{stream['scale']:.3g}",
        f"{stream['bytes']:,}",
    ]
