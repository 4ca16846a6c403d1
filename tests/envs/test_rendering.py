"""Pictures of a tracking episode."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_rgb

import risenv
from risenv.drawing.footprint import Footprint
from risenv.drawing.plan import draw_plan
from risenv.drawing.style import BEAM, BLOCKED, CLEAR, ESTIMATE, new_axes
from risenv.envs.rendering import TrackView
from risenv.envs.rendering.canvas import Canvas
from risenv.envs.rendering.csi import CsiPanels
from risenv.envs.rendering.history import OLDER_STEPS, RECENT_STEPS, History, Sounding

SITE = risenv.load_site("RISTrack")
PLAN = np.s_[66:506, 56:496]  # pixels; it spans x from -10 to 110 m and y from 60 down to -60 m


def metres_of(colour, frame):
    """Where the plan has this colour, shape (pixels, 2)."""
    rows, columns = np.nonzero((abs(frame[PLAN] / 255 - to_rgb(colour)) < 0.1).all(axis=-1))
    return np.column_stack([-10 + (columns + 0.5) * 120 / 440, 60 - (rows + 0.5) * 120 / 440])


def view_of(position, estimate, clear=True, site=SITE):
    obs = {name: np.ones(stream.shape, np.float32) for name, stream in site.streams.items()}
    view = TrackView(site)
    obs |= {"time": np.zeros(1), "scheduled": np.ones(len(site.bands))}
    view.show(obs, position, dict.fromkeys(site.streams, clear))
    view.answer(estimate)
    return view


@pytest.mark.parametrize(("clear", "colour", "other"), [(True, CLEAR, BLOCKED), (False, BLOCKED, CLEAR)])
def test_the_estimate_and_the_rays_are_where_they_belong(clear, colour, other):
    frame = view_of([50, 0, 5], [80, -30, 5], clear).image()
    assert (frame.shape, frame.dtype) == ((576, 1152, 3), np.uint8)
    miss = metres_of(ESTIMATE, frame)  # a line from the truth, which ends in a cross
    np.testing.assert_allclose(miss[miss[:, 0] > 77].mean(axis=0), [80, -30], atol=0.7)
    x, y = metres_of(colour, frame).T
    to_receiver, to_surface = (abs(y) < 1) & (x < 51), (abs(x - 50) < 1) & (y > -1)
    assert (to_receiver | to_surface).all()
    assert min(to_receiver.sum(), to_surface.sum()) > 20
    assert not len(metres_of(other, frame))


def test_a_frame_does_not_depend_on_those_before_it():
    def last_frame(render_all):
        env = gym.make("risenv/RISTrack-v0", render_mode="rgb_array")
        for seed in (1, 0) if render_all else (0,):
            _, info = env.reset(seed=seed)
            for _ in range(3):
                if render_all:
                    env.render()[:] = 0
                info = env.step(info["position"] + 1)[-1]
        return (pickle.loads(pickle.dumps(env)) if not render_all else env).render()

    np.testing.assert_array_equal(last_frame(True), last_frame(False))


@pytest.mark.parametrize(
    ("position", "estimate"), [(None, [1, 2, 3]), ([1, 2, 3], [1, 2, 3]), ([1, 2, 3], [1e29, -1e29, 0])]
)
@pytest.mark.filterwarnings("error")
def test_no_truth_no_error_and_a_wild_estimate_can_be_drawn(position, estimate):
    assert view_of(position, estimate).image().std() > 10


@pytest.mark.filterwarnings("error")
def test_many_streams_and_a_site_of_one_point():
    surfaces = {
        f"s{k}": {"position": [k, 9, 30], "normal": [0, 0, -1], "up": [0, 1, 0], "shape": [1, 1]}
        for k in range(30)
    }
    config = {"bands.sub6.surfaces": surfaces, "area": {"low": [1, 1, 1], "high": [1, 1, 1]}}
    site = risenv.load_site("RISTrack", config | {"motion.kind": "still"})
    assert view_of([1, 1, 1], [1, 1, 1], site=site).image().std() > 10


def test_the_csi_panels_show_level_and_phase():
    site = risenv.load_site("DMATrack")
    csi = np.zeros(site.streams["mmwave_dma"].shape, np.float32)
    csi[..., :8, :], csi[..., 8:, :] = (7, 0), (0, 0.7)  # 0 dB at phase 0, then -20 dB at π/2
    frame = np.zeros((576, 1152, 3), np.uint8)
    CsiPanels(Canvas(), site, 0, 0, 408, 400).paint(frame, {"mmwave_dma": Sounding(0, csi, None)}, 0)
    expected = [*colormaps["viridis"]([1.0, 1 / 3]), *colormaps["twilight"]([0.5, 0.75])]
    np.testing.assert_allclose(frame[200, 50:400:100] / 255, np.array(expected)[:, :3], atol=0.02)


def test_a_long_history_is_thinned_evenly():
    history = History()
    for step in range(20_000):
        history.add(step, np.zeros(3))
    time = history.steps()[0]
    assert len(time) <= RECENT_STEPS + OLDER_STEPS
    assert time[0] == 0
    assert len(set(np.diff(time[:-RECENT_STEPS]))) == 1
    np.testing.assert_array_equal(time[-RECENT_STEPS:], np.arange(20_000 - RECENT_STEPS, 20_000))


WALL = {"position": [10.5, 12, 3], "normal": [-1, 0, 0], "shape": [12, 20]}


@pytest.mark.parametrize(
    "config",
    [
        {},
        {
            "bands.mmwave.surfaces.ris.shape": [64, 64],
            "area": {"low": [-1, 2, 4.5], "high": [1, 6, 4.5]},
        },
    ],
    ids=["far", "near"],
)
def test_a_footprint_is_the_sum_over_the_elements(config):
    site = risenv.load_site("RISSense", config)
    area, pilots = site.area, site.pilots["mmwave"]
    wavelength, elements = 299_792_458 / pilots.carrier, pilots.elements

    def fields(points):
        return np.exp(-2j * np.pi * np.linalg.norm(points[..., None, :] - elements, axis=-1) / wavelength)

    weights = fields(area.low + area.size * [[0.3, 0.2, 0], [0.6, 0.7, 0]]).conj()
    footprint = Footprint(area, elements.reshape(*pilots.surfaces[0].grid, 3), wavelength, None, False)
    gain = footprint.gain(weights, area.low[2])
    rows, columns = np.unravel_index(np.argsort(-gain, axis=None)[:3000:15], gain.shape)
    shares = np.column_stack([(columns + 0.5) / gain.shape[1], (rows + 0.5) / gain.shape[0], 0 * rows])
    expected = (abs(fields(area.low + area.size * shares) @ weights.T) ** 2).max(axis=1) / len(elements) ** 2
    np.testing.assert_allclose(gain[rows, columns], expected, atol=0.05)


@pytest.mark.parametrize(
    ("variant", "config", "target"),
    [
        ("RISSense", {}, [-4, 9, 1.5]),
        ("RISSense", {"bands.mmwave.surfaces.wall": WALL}, [5, 8, 1.5]),
        ("DMASense", {}, [6, 17, 1.5]),
    ],
)
def test_the_plan_is_bluest_where_the_pilots_point(variant, config, target):
    env = gym.make(f"risenv/{variant}-v0", config=config, render_mode="rgb_array").unwrapped
    pilots = env.site.pilots["mmwave"]
    env.reset(seed=0, options={"mmwave_phases": pilots.focus([target] * pilots.count)})
    frame, plan = env.render() / 255, env._view._picture._canvas.figure.axes[0]

    def blue(point):
        x, y = plan.transData.transform(point[:2]).astype(int)
        return np.linalg.norm(1 - frame[576 - y, x]) / np.linalg.norm(np.subtract(1, to_rgb(BEAM)))

    assert blue(target) > 0.7
    assert blue(np.multiply(target, [-1, 1, 1])) < 0.3


def test_the_region_holds_95_percent_of_a_gaussian():
    view = view_of([50, 0, 5], [50, 0, 5])
    view.answer([50, 0, 5], np.diag([100.0, 25, 1]))
    radii = np.sqrt(7.8147 * np.array([100, 25]))  # in three dimensions
    np.testing.assert_allclose(np.ptp(metres_of(ESTIMATE, view.image()), axis=0), 2 * radii, atol=1)


def test_the_plan_names_receivers_and_surfaces():
    config = {
        "bands.mmwave.surfaces.wall": WALL,
        "bands.mmwave.receiver": False,
        "bands.mmwave.receivers": {"north": {"position": [-8, 21, 4]}, "south": {"position": [6, 2, 4]}},
    }
    for pilots in {}, {"bands.mmwave.pilots": False}:
        draw_plan(ax := new_axes(), risenv.load_site("RISSense", config | pilots))
        places = {text.get_text(): text.xy for text in ax.texts if text.get_text()}
        assert places.keys() == {"RIS", "wall", "north", "south"}
        np.testing.assert_allclose([places["wall"], places["north"]], [[10.5, 12], [-8, 21]])
    draw_plan(ax := new_axes(), risenv.load_site("DMASense"))
    assert [text.get_text() for text in ax.texts if text.get_text()] == ["DMA"]
