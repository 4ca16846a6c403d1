"""What does choosing the patterns save? Error against pilots and power, and the belief closing in on a user.

python sensing_figures.py [--quick]

The scores are kept in sensing_results/, so a second run only draws.
"""

import sys

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

import risenv

QUICK = "--quick" in sys.argv
EPISODES = 1 if QUICK else 60
PILOTS, POWER = "bands.mmwave.pilots.count", "noise.power_dbm"
SWEEPS = {
    "own patterns": ({}, {PILOTS: [2, 3, 4, 8, 16], POWER: [13, 18, 23, 28, 38]}),
    "codebook": ({"active": False}, {PILOTS: [8, 16, 32, 64, 128], POWER: [23, 28, 33, 38, 48]}),
}
CONFIG = {"episode.duration": 0.15, "bands.mmwave.surfaces.ris.shape": [8, 8]} if QUICK else {}
COLOURS = {"own patterns": "#0072b2", "codebook": "#e66100"}


def aimed(pilots):
    """Patterns for a UE whose place is known: beams above, below and beside it."""
    sideways = (pilots.elements - pilots.elements.mean(axis=0))[:, [0, 2]]
    offsets = 2 * np.array([[0, 1], [0, -1]] * 3 + [[1, 0], [-1, 0]]) @ (sideways / sideways.max(axis=0)).T
    return lambda position: {"mmwave_phases": pilots.focus(position) + offsets}


def mean_bound(variant, config, focused):
    """The position bound of one clear frame, averaged over where the test episodes start."""
    starts = [episode.position[0] for episode in risenv.dataset(variant, "test", 2 * EPISODES, config=config)]
    phases = aimed(risenv.load_site(variant, config).pilots["mmwave"]) if focused else None
    return risenv.position_bound(variant, starts, config, phases=phases).mean()


def draw_sweep(key, label):
    ax = Figure((6, 4.2), layout="constrained").subplots()
    for name, (options, values) in SWEEPS.items():
        xs = values[key][-2:] if QUICK else values[key]
        results = risenv.evaluate(
            "bayes",
            "RISSense",
            sweep={key: xs},
            options=options,
            config=CONFIG,
            episodes=EPISODES,
            out="sensing_results",
        )
        table = results.summary()
        print(name, table[[key, "score", "low", "high", "median"]].round(3).to_string(index=False), sep="\n")
        ax.plot(xs, table["score"], "o-", color=COLOURS[name], label=f"bayes, {name}")
        ax.fill_between(xs, table["low"], table["high"], color=COLOURS[name], alpha=0.15, lw=0)
        if key == POWER:
            bounds = [mean_bound("RISSense", CONFIG | {key: x}, name != "codebook") for x in xs]
            beams = "the codebook" if name == "codebook" else "aimed beams"
            ax.plot(xs, bounds, ":", color=COLOURS[name], label=f"bound of one frame, {beams}")
    ax.set(xlabel=label, ylabel="mean online Euclidean error (m)", yscale="log")
    ax.yaxis.set_major_formatter("{x:g}")
    if key == PILOTS:
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:g}")
    ax.grid(alpha=0.3)
    ax.legend(frameon=False)
    return ax.figure


def draw_belief(episode="test/2", frames=(0, 1, 2, 3)):
    """At 15 dBm, where one frame is not enough."""
    env = gym.make("risenv/RISSense-v0", config=CONFIG | {POWER: 15, "episode.duration": 1})
    site, tracker = env.unwrapped.site, risenv.make_tracker("bayes")
    tracker.reset(site)
    obs, info = env.reset(options={"episode": episode, **tracker.probe()})
    figure = Figure((13, 3), layout="constrained")
    axes = dict(zip(frames, figure.subplots(1, len(frames), sharey=True), strict=True))
    for frame in range(max(frames) + 1):
        tracker.observe(obs)
        if ax := axes.get(frame):
            places, chances = tracker.places()
            order = np.argsort(chances)
            dots = ax.scatter(
                *places[order, :2].T,
                14,
                chances[order].clip(1e-4),
                cmap="Blues",
                norm="log",
                vmin=1e-4,
                vmax=1,
            )
            variances, directions = np.linalg.eigh(tracker.covariance()[:2, :2])
            angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
            sizes = 2 * np.sqrt(site.area.chi_square_95 * variances)
            ax.add_patch(
                Ellipse(
                    tracker.estimate()[:2],
                    *sizes,
                    angle=angle,
                    fill=False,
                    color="#e66100",
                    label="95% region",
                )
            )
            ax.plot(*info["position"][:2], "o", mfc="none", mec="black", ms=11, label="user")
            error = np.linalg.norm(tracker.estimate() - info["position"])
            ax.set(title=f"frame {frame + 1}: error {error:.2f} m", xlabel="x (m)", aspect="equal")
            ax.set(xlim=(site.area.low[0], site.area.high[0]), ylim=(site.area.low[1], site.area.high[1]))
        obs, _, _, _, info = env.step({"position": tracker.estimate(), **tracker.probe()})
    axes[frames[0]].set_ylabel("y (m)")
    ax.legend(frameon=False, fontsize=8)
    figure.colorbar(dots, ax=list(axes.values()), label="probability", pad=0.01)
    return figure


draw_belief().savefig("sensing_belief.png", dpi=90)
draw_sweep(PILOTS, "pilots in a frame").savefig("sensing_pilots.png", dpi=90)
draw_sweep(POWER, "transmit power (dBm)").savefig("sensing_power.png", dpi=90)
for variant in "RISSense", "RISSense-3D":
    codebook, beams = (mean_bound(variant, CONFIG, focused) for focused in (False, True))
    print(f"The bound on {variant}: {codebook:.3f} m with the codebook, {beams:.3f} m with aimed beams")
