"""Turning measured arrays into a recording."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import BoolArray, FloatArray, as_complex
from risenv.episodes.episode import Episode
from risenv.episodes.recording.check import choose_steps, examine
from risenv.episodes.recording.clock import cut_periods, frame_of, read_times, resample, without_clock
from risenv.episodes.recording.header import encode_header
from risenv.episodes.recording.inputs import (
    check_names,
    count_steps,
    read_codebooks,
    read_flags,
    read_frequencies,
    read_positions,
    read_split,
)
from risenv.episodes.recording.measured_stream import MeasuredStream
from risenv.episodes.recording.splits import DEFAULT_SHARES, as_given, divide
from risenv.episodes.recording.writer import check_destination, open_writer
from risenv.episodes.sources import SPLITS, EnvLike, load_site
from risenv.errors import RisenvError
from risenv.files import PathLike
from risenv.site import Pilots, Site, Stream

_BLOCK_BYTES = 2**21


def write_recording(
    path: PathLike,
    csi: Mapping[str, ArrayLike],
    time: ArrayLike | None = None,
    site: Site | EnvLike | None = None,
    position: ArrayLike | None = None,
    *,
    position_time: ArrayLike | None = None,
    codebook: Mapping[str, ArrayLike] | None = None,
    frequencies: Mapping[str, ArrayLike] | None = None,
    scheduled: Mapping[str, ArrayLike] | None = None,
    los: Mapping[str, ArrayLike] | None = None,
    takes: ArrayLike | None = None,
    noise_variance: Mapping[str, float] | None = None,
    calibrated: bool = False,
    splits: Mapping[str, float] | None = None,
    split: ArrayLike | None = None,
    headline: str = "smoothed_euclidean",
    check: bool = True,
    overwrite: bool = False,
) -> None:
    """Write measured CSI as a recording, cut into periods of `site.duration`.

    Args:
        path: A new `.h5` file.
        csi: For each of the site's streams, complex CSI in any unit, of shape (steps, ue antennas, ports,
            elements, subcarriers); axes of length 1 may be left out. A longer path has a more negative
            phase, exp(−j2πfτ). A real array holds amplitudes alone, and NaN marks what is missing. A memory
            map or an h5py data set is read a block at a time.
        time: Increasing, shape (steps,): seconds on any clock, such as Unix time, or `datetime64`. None for
            places that were measured one after another with no clock.
        site: A `Site`, or the TOML file or variant that describes the hardware.
        position: The truth in metres, shape (steps, 3), or (steps, 2) in a flat area. NaN marks a gap.
        position_time: The times of the rows of `position`, at any rate, on the clock of `time`.
        codebook: By band with pilots, their phases in radians, shape (pilots, elements). Unknown by default.
        frequencies: By band, the absolute frequency in Hz of each subcarrier, in the order of the CSI.
            The site's own by default.
        scheduled: By band, the steps at which it was measured, shape (steps,). By default, those at which
            its CSI is not all zero or NaN.
        los: By stream, whether there was line of sight, shape (steps,).
        takes: A label for each step, shape (steps,). No period spans a change of label, and the clock
            may restart there: use it for separate walks, or a UE that was moved between soundings.
        noise_variance: By stream, that of one complex sample in the CSI's unit. Estimated by default.
        calibrated: The CSI is the channel's physical gain, so the site's scale applies. Otherwise each
            stream is scaled to a median power of 1.
        splits: The share of the periods for each split. They are cut by contiguous time.
        split: In place of `splits`, the name of each step's split, shape (steps,).
        headline: The metric that ranks trackers.
        check: Refuse CSI that contradicts its truth, as `risenv check` finds it.
        overwrite: Replace an existing file.
    """
    check_destination(path, overwrite)
    if site is None:
        raise RisenvError("write_recording needs site=: a TOML file that describes the hardware.")
    site = site if isinstance(site, Site) else load_site(site)
    try:
        check_names("csi", csi, site.streams, complete=True)
        if time is None and position_time is not None:
            raise RisenvError("position_time= needs the steps' own times, and time is None.")
        if split is not None and splits is not None:
            raise RisenvError("split= and splits= both divide the steps. Give one.")
        site = without_clock(site) if time is None else site
        seconds = read_times(np.arange(count_steps(csi)) if time is None else time)
        steps = len(seconds)
        codebooks = read_codebooks({} if codebook is None else codebook, site)
        check_names("noise_variance", noise_variance or {}, site.streams)
        tones = read_frequencies(frequencies or {}, site)
        streams = {
            name: MeasuredStream(name, csi[name], stream, steps, tones[stream.band])
            for name, stream in site.streams.items()
        }
        heard = _schedule(site, streams, read_flags("scheduled", scheduled or {}, site.bands, steps))
        if position_time is None:
            truth = read_positions(position, site.area, steps)
        else:
            own = read_times(position_time, "position_time")
            truth = resample(read_positions(position, site.area, len(own)), own, seconds)
        sight = read_flags("los", los or {}, site.streams, steps)
        given = None if split is None else read_split(split, steps)
        periods = cut_periods(seconds, takes, given, heard.max(axis=1), site.duration)
        labelled = np.array([np.isfinite(truth[period.steps, 0]).any() for period in periods])
        if given is None:
            codes = divide(labelled, DEFAULT_SHARES if splits is None else splits)
        else:
            codes = as_given(labelled, given[[period.steps[0] for period in periods]])

        sounded = {name: heard[:, site.bands.index(stream.band)] for name, stream in site.streams.items()}
        described = {
            name: stream.describe(sounded[name], (noise_variance or {}).get(name), calibrated)
            for name, stream in streams.items()
        }
        pilots = {band: _pilots(site, band, described, codebooks.get(band)) for band in site.pilots}
        site = replace(site, streams=described, pilots=pilots, frame=frame_of(periods, site.frame))
        header = encode_header(site, headline)
        if check:
            known = np.zeros(steps, bool)
            for period, code in zip(periods, codes, strict=True):
                known[period.steps] = SPLITS[code] != "test"
            known &= np.isfinite(truth[:, 0])
            _refuse_contradictions(site, streams, truth, {name: known & sounded[name] for name in streams})
        length = max(1, _BLOCK_BYTES // sum(4 * math.prod(stream.shape) for stream in described.values()))

        def block(rows: np.ndarray, within: FloatArray) -> Episode:
            observed = {
                name: stream.observed(rows, sounded[name][rows], described[name].scale)
                for name, stream in streams.items()
            }
            clear = {name: flags[rows] for name, flags in sight.items()}
            return Episode("", within, heard[rows].astype(np.float32), observed, truth[rows], clear)

        with open_writer(path, header, overwrite) as writer:
            for period, code in zip(periods, codes, strict=True):
                writer.begin(SPLITS[code], period.start)
                for first in range(0, len(period.steps), length):
                    writer.add(
                        block(period.steps[first : first + length], period.time[first : first + length])
                    )
            # NaN is found only as the CSI goes by, which saves reading it twice.
            if gaps := [name for name, stream in streams.items() if stream.has_gaps]:
                marked = {name: replace(described[name], incomplete=True) for name in gaps}
                writer.header = encode_header(replace(site, streams=described | marked), headline)
    except RisenvError as error:
        raise RisenvError(f"{path} was not written: {error}") from None


def _schedule(site: Site, streams: Mapping[str, MeasuredStream], given: Mapping[str, BoolArray]) -> BoolArray:
    """Which bands were measured at each step, shape (steps, bands)."""
    columns = []
    for band in site.bands:
        own = [streams[name].present for name, stream in site.streams.items() if stream.band == band]
        columns.append(given[band] if band in given else np.any(own, axis=0))
        if not columns[-1].any():
            raise RisenvError(f"the band {band!r} has no CSI at any step. Remove it from the site.")
    return np.stack(columns, axis=1)


def _refuse_contradictions(
    site: Site, streams: Mapping[str, MeasuredStream], truth: FloatArray, usable: Mapping[str, BoolArray]
) -> None:
    faults = []
    for name, stream in site.streams.items():
        if len(steps := choose_steps(usable[name], stream)):
            csi = as_complex(streams[name].observed(steps, usable[name][steps], stream.scale))
            faults += [finding for finding in [examine(site, name, csi, truth[steps])] if finding.is_fault]
    if faults:
        others = ", ".join(finding.stream for finding in faults[1:])
        raise RisenvError(
            f"the CSI contradicts its truth. {faults[0]} {others and f'Also at fault: {others}. '}"
            "Pass check=False to write it as it is."
        )


def _pilots(site: Site, band: str, described: Mapping[str, Stream], codebook: FloatArray | None) -> Pilots:
    """The site's pilots, with the user's codebook in place of the simulator's, and the measured noise."""
    pilots = site.pilots[band]
    variance = np.mean([stream.noise_variance for stream in described.values() if stream.band == band])
    phases = np.zeros(pilots.shape) if codebook is None else codebook
    gain = replace(pilots, noise=1.0).noise_variance(phases).mean()
    return replace(pilots, codebook=codebook, noise=float(variance / gain))
