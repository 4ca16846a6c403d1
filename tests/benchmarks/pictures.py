"""Rendering and coverage beside plain versions: `python -m tests.benchmarks.pictures`."""

import gymnasium as gym
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import risenv
from risenv.drawing.plan import draw_plan
from tests.benchmarks.timing import best_times, report

BUSY = {"bands.sub6.p_uplink": 1, "bands.mmwave.p_uplink": 1}
CASES = {
    "usual": (10, BUSY),
    "9x the elements": (10, BUSY | {f"bands.{b}.surfaces.ris.stride": 1 for b in ("sub6", "mmwave")}),
    "10x the subcarriers": (10, BUSY | {"bands.sub6.subcarriers": 240, "bands.mmwave.subcarriers": 660}),
    "after 1,000 steps": (1000, BUSY | {"episode.duration": 11}),
}


def plain_renderer(site, obs, truth, estimates):
    """The same panels as Matplotlib's animations are usually made: update the artists, draw the figure."""
    figure = Figure((12, 6), 96)
    canvas, grid = FigureCanvasAgg(figure), figure.add_gridspec(4, 7)
    plan, close_up, errors = map(figure.add_subplot, (grid[:, :3], grid[:3, 3:5], grid[3, 3:5]))
    draw_plan(plan, site)
    lines = [(ax.plot([], [], ".-")[0], xyz) for ax in (plan, close_up) for xyz in (truth, estimates)]
    (curve,) = errors.semilogy(np.linalg.norm(truth - estimates, axis=1))
    images = []
    for row, name in enumerate(site.streams):
        for column, part in (5, lambda csi: 20 * np.log10(abs(csi))), (6, np.angle):
            ax = figure.add_subplot(grid[row, column], xticks=[], yticks=[])
            images.append((ax.imshow([[0, 1]], aspect="auto", interpolation="nearest"), name, part))

    def render():
        for line, xyz in lines:
            line.set_data(xyz[:, :2].T)
        curve.set_ydata(np.linalg.norm(truth - estimates, axis=1))
        for image, name, part in images:
            image.set_data(part(risenv.as_complex(obs[name])).reshape(-1, obs[name].shape[-2]))
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]

    return render


def rendering(what, steps, config):
    env = gym.make("risenv/RISTrack-v0", config=config, render_mode="rgb_array")
    (obs, info), truth = env.reset(seed=0), []
    for _ in range(steps):
        truth.append(info["position"])
        obs, _, _, _, info = env.step(truth[-1] + 0.1)
    plain = plain_renderer(env.unwrapped.site, obs, np.array(truth), np.array(truth) + 0.1)
    best = best_times({"ours": env.render, "plain": plain}, seconds=0.2, rounds=3)
    report(f"env.render, {what}", best["ours"], best["plain"], "Matplotlib")


def coverage(spacing):
    points = risenv.coverage("centre", spacing=spacing, episodes=1, progress=False).places.points

    def plain():
        env, tracker, errors = gym.make("risenv/RISTrack-v0"), risenv.make_tracker("centre"), []
        for point in points:
            (obs, _), done = env.reset(options={"trajectory": point}), False
            tracker.reset(env.unwrapped.site)
            while not done:
                tracker.observe(obs)
                obs, reward, done, _, _ = env.step(tracker.estimate())
                errors.append(-reward)
            risenv.position_bound(env.unwrapped.site, point)

    jobs = {
        "ours": lambda: risenv.coverage("centre", spacing=spacing, episodes=1, progress=False),
        "plain": plain,
    }
    best = best_times(jobs, seconds=0.1, rounds=1)
    report(
        f"coverage of centre, {len(points):,} places",
        best["ours"],
        best["plain"],
        "a loop over the environment",
    )


if __name__ == "__main__":
    for name, case in CASES.items():
        rendering(name, *case)
    for metres in 6.25, 2:
        coverage(metres)
