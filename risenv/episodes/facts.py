"""What `risenv describe` says of an environment, as JSON data. Lengths are in metres."""

import math
from typing import Any

import numpy as np

from risenv.config.noise import Noise
from risenv.config.schema import Traced
from risenv.episodes.simulator import Simulator
from risenv.episodes.snr import measure_snr, sample_places
from risenv.episodes.sources import Source
from risenv.episodes.splits import SPLITS
from risenv.scenario.band import Band
from risenv.site import Pilots, Stream

Facts = dict[str, Any]


def facts(source: Source) -> Facts:
    """Keys that do not apply to the environment are None or empty."""
    site, simulator = source.site, source if isinstance(source, Simulator) else None
    streams = {}
    for name, snr in measure_snr(source).items():
        stream = site.streams[name]
        streams[name] = {
            **{
                key: getattr(stream, key) for key in ("band", "receiver", "kind", "shape", "carrier", "scale")
            },
            "noise_variance": float(np.mean(stream.noise_variance)),
            "snr_db": snr.mean_db,
            "snr_range_db": snr.range_db,
            "no_path_share": snr.dark_share,
            "power_dbm": _implied_power(source, stream),
            "bytes": 4 * math.prod(stream.shape),
        }
    return {
        **{key: getattr(source, key) for key in ("name", "fingerprint", "headline", "source_domain")},
        "receivers": _receivers(source),
        "streams": streams,
        "pilots": {band: _pilots(pilots) for band, pilots in site.pilots.items()},
        "episodes": {split: count for split in SPLITS if (count := source.count(split)) is not None},
        "points": simulator.points_by_split() if simulator else {},
        "no_path_share": float(1 - simulator.reaches(sample_places(simulator)).mean()) if simulator else None,
        "grid_cost": _grid_costs(simulator) if simulator else {},
        "configuration": source.description,
    }


def _receivers(source: Source) -> list[Facts]:
    found = {}
    for name, stream in source.site.streams.items():
        position, station = stream.ports.mean(axis=0), None
        if isinstance(source, Simulator):
            position = source.propagation.centres(source.routes_of(name)[0])[1]
            if stations := getattr(source.propagation, "stations", None):
                station = stations[stream.band][stream.receiver]
        found[stream.band, stream.receiver] = {
            "band": stream.band,
            "name": stream.receiver,
            "base_station": station,
            "position": (position.round(6) + 0.0).tolist(),
            "ports": len(stream.ports),
        }
    return list(found.values())


def _implied_power(source: Source, stream: Stream) -> float | None:
    """The transmit power in dBm whose link budget gives the stream's noise. None for measured CSI."""
    config = source.description.get("recording", {}).get("origin") or source.description
    while "recording" in config:  # a recording of a recording
        config = config["recording"]["origin"] or {}
    if "noise" not in config or not np.any(stream.noise_variance):
        return None
    band = Band.model_validate(config["bands"][stream.band])
    variance, receiver = np.min(stream.noise_variance), band.all_receivers[stream.receiver]
    if stream.kind == "pilots":
        variance = source.site.pilots[stream.band].noise
    elif receiver.kind == "dma":
        variance /= receiver.estimate_noise(band.wavelength).min()
    return 10 * math.log10(Noise(**config["noise"]).at_one_milliwatt(band) / (variance * stream.scale**2))


def _pilots(pilots: Pilots) -> Facts:
    return {
        "count": pilots.count,
        "elements": len(pilots.elements),
        "surfaces": [surface.name for surface in pilots.surfaces],
        "direct": pilots.direct,
        "phase_bits": pilots.phase_bits,
        "codebook": pilots.codebook is not None,
    }


def _grid_costs(source: Simulator) -> dict[str, Facts]:
    """By link, where the UE walks between a scene's points."""
    if (
        not isinstance(source.config.propagation, Traced)
        or source.config.propagation.snap
        or source.spots is not None
    ):
        return {}
    from risenv.propagation.grid_cost import grid_cost  # loads scipy
    from risenv.propagation.traced import TracedModel

    model = source.propagation
    assert isinstance(model, TracedModel)
    costs = {route.stream: grid_cost(leg, model.ground) for route, leg in model.legs.items()}
    return {name: cost._asdict() for name, cost in costs.items() if cost}
