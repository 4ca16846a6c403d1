"""Draws docs/geometric.md's pictures from validation episodes: `python docs/images/draw_geometric.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import risenv
from risenv.arrays import SPEED_OF_LIGHT
from risenv.drawing import style
from trackers.geometric import Geometric
from trackers.geometric.paths.links import Link
from trackers.geometric.track.landmarks import find_landmarks
from trackers.geometric.track.model import Model

BLUE = style.line_style(0)["color"]
SNRS = np.arange(-25, 31, 5)


def panels(count, width):
    axes = Figure((width, 3.7), layout="constrained").subplots(1, count)
    for ax in axes:
        style.tidy(ax)
    return axes


def finish(ax, title, xlabel, ylabel):
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.set_title(title, loc="left", fontsize=10, color=style.INK)
    ax.legend(frameon=False, fontsize=8)


def follow(tracker, site, episode):
    tracker.reset(site)
    online = []
    for obs in episode.observations():
        tracker.observe(obs)
        online.append(tracker.estimate())
    return np.array(online), tracker.smooth()


def draw_method(path):
    """A period in which no link has line of sight."""
    data = risenv.dataset("RISTrack", "validation", 3, config={"propagation.los": "never"})
    site, episode, tracker = data.site, data[2], Geometric()
    online, smoothed = follow(tracker, site, episode)
    frame, plan, close = panels(3, 11.5)

    link, stream = Link(site, "mmwave_ris"), site.streams["mmwave_ris"]
    csi = episode.streams["mmwave_ris"][episode.scheduled[:, 1].argmax()]
    found, period = link.paths(csi), link.geometry["periods"][0]
    lengths, wavenumbers = np.linspace(0, period, 800), 2 * np.pi * stream.frequencies / SPEED_OF_LIGHT
    leg = np.linalg.norm(stream.ports[:, None] - stream.elements, axis=-1)[..., None]
    arrived = (risenv.as_complex(csi) * np.exp(1j * leg * wavenumbers)).sum(1) / len(stream.ports) ** 0.5
    profile = np.mean(
        abs(arrived @ np.exp(1j * np.outer(wavenumbers, lengths)) / len(wavenumbers)) ** 2, (0, 1)
    )
    frame.plot(lengths, 10 * np.log10(profile), color=style.MUTED, lw=1, label="delay profile")
    frame.plot(
        found[:, 0, 0] % period,
        10 * np.log10(found[:, 2, 0]),
        "o",
        color=style.ESTIMATE,
        ms=5,
        label="paths found",
    )
    finish(frame, "1. The paths of one 28 GHz frame", f"length, modulo {period:.0f} m", "power (dB)")

    model = Model(site, [Link(site, name) for name in sorted(site.streams)], None, tracker.speed)
    track = np.pad(smoothed, ((0, 0), (0, 3)))
    _, points = find_landmarks(model.run(tracker.sightings, 0, len(episode)), track, model.prior.shared)
    ue, ris = smoothed[len(smoothed) // 2], link.geometry["origin"]
    for point in points:
        plan.plot(*np.array([ue, point, ris])[:, :2].T, color=style.FAINT, lw=0.7, zorder=0)
    plan.plot(*points[:, :2].T, "o", color=BLUE, ms=4, label="scatterers found")
    plan.plot(*ris[:2], "s", color=style.SURFACE, label="RIS")
    plan.plot(*ue[:2], "*", color=style.ESTIMATE, ms=11, label="UE")
    plan.set(xlim=(-3, 103), ylim=(-53, 56), aspect="equal")
    finish(plan, "2. Each is a bounce", "x (m)", "y (m)")

    for track, label, colour in (online, "online", BLUE), (smoothed, "smoothed", style.ESTIMATE):
        close.semilogy(
            episode.time,
            np.linalg.norm(track - episode.position, axis=1),
            "o-",
            ms=4,
            color=colour,
            label=label,
        )
    style.plain_log_ticks(close.yaxis)
    finish(close, "3. The track that explains them", "time (s)", "error (m)")
    frame.figure.savefig(path, dpi=110)


def sweep(config, episodes):
    """The errors online and smoothed, and the bound; shape (3, SNRs, episodes)."""
    rows = []
    for snr in SNRS:
        data = risenv.dataset("RISTrack", "validation", episodes, config=config | {"noise.snr_db": int(snr)})
        tracker, played = Geometric(), list(data)
        errors = [
            [np.linalg.norm(t - e.position, axis=1).mean() for t in follow(tracker, data.site, e)]
            for e in played
        ]
        rows.append(
            [*np.transpose(errors), risenv.position_bound(data.source, [e.position[0] for e in played])]
        )
    return np.swapaxes(rows, 0, 1)


def rms(values):
    return np.sqrt(np.mean(values**2, axis=1))


def draw_snr(path):
    single, period = panels(2, 9.5)
    frame = {"bands.sub6": False, "bands.mmwave.direct": False, "bands.mmwave.p_uplink": 1}
    frame |= {"episode.duration": 0.01, "propagation.los": "always"}
    for reflections, colour in (10, BLUE), (0, style.ESTIMATE):
        _, errors, bounds = sweep(frame | {"propagation.reflections": reflections}, 200)
        single.semilogy(SNRS, rms(errors), "o-", ms=4, color=colour, label=f"{reflections} reflections")
    best = np.sort(errors)[:, :-4]
    single.semilogy(SNRS, rms(best), ":", color=colour, label="0 reflections, without the worst 2%")
    single.semilogy(SNRS, rms(bounds), "--", color=style.INK, label="Cramér–Rao bound")
    finish(single, "One line-of-sight frame of mmwave_ris", "noise.snr_db", "RMS Euclidean error (m)")

    online, smoothed, bounds = sweep({}, 60).mean(2)
    period.semilogy(SNRS, online, "o-", ms=4, color=BLUE, label="online")
    period.semilogy(SNRS, smoothed, "o-", ms=4, color=style.ESTIMATE, label="smoothed")
    period.semilogy(SNRS, bounds, "--", color=style.INK, label="bound of one frame, all four streams")
    finish(period, "Whole periods of RISTrack", "noise.snr_db", "mean Euclidean error (m)")
    single.figure.savefig(path, dpi=110)


if __name__ == "__main__":
    draw_method(Path(__file__).with_name("geometric_method.png"))
    draw_snr(Path(__file__).with_name("geometric_snr.png"))
