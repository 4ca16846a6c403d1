"""Each plot draws the numbers of its results."""

import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import risenv
from risenv import RisenvError, plots
from risenv.evaluation.results.result import Problem
from tests.evaluation.support import AWKWARD_NAMES, domain, made_up, stage


@pytest.fixture(scope="module")
def centre():
    return risenv.evaluate("centre", episodes=300)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_cdf_passes_through_the_reported_quantiles(centre):
    (line,) = plots.cdf(centre).lines
    for share, name in (0.5, "median"), (0.9, "p90"):
        assert np.interp(centre[0].metrics[name], *line.get_data()) == pytest.approx(share, abs=0.003)
    assert line.get_ydata()[[0, -1]] == pytest.approx([0, 1])


def test_the_cdf_keeps_its_shape_when_thinned():
    errors = np.random.default_rng(0).exponential(1, 20_000)
    x, y = plots.cdf([made_up("a", errors)], metric="online_euclidean").lines[0].get_data()
    np.testing.assert_allclose(y, 1 - np.exp(-x / 3**0.5), atol=0.012)


def seeds(snr=0, label="net@s{}"):
    """Two training seeds, whose errors are 20 and 22 more than `snr`."""
    wobble, on = np.linspace(-1, 1, 9), domain(**{"noise.snr_db": snr})
    return [
        made_up(label.format(seed), snr + 20 + seed + wobble, on, [stage(seed=seed)], target="net")
        for seed in (0, 2)
    ]


@pytest.mark.parametrize("label", ["net", "net@s{}"])
def test_a_sweep_is_sorted_and_its_points_are_the_tables_rows(label):
    results = risenv.Results(result for snr in (10, -10, 0) for result in seeds(snr, label))
    ax = plots.sweep(results)
    np.testing.assert_allclose(ax.lines[0].get_data(), [[-10, 0, 10], [11, 21, 31]])
    assert legend_of(ax) == ["net (2 seeds)"]
    assert ax.collections[1].get_segments()[2][:, 1] == pytest.approx(results.tables()[0].rows[0].interval)


def test_a_failed_seed_leaves_a_gap_and_not_a_better_mean():
    results = [*seeds(0), *seeds(10), *seeds(20)]
    results[3] = results[3].resized(9, Problem(kind="error", message="diverged"))
    np.testing.assert_allclose(plots.sweep(results).lines[0].get_ydata(), [21, np.nan, 41])
    with pytest.raises(RisenvError, match="net@s2 has none: diverged"):
        plots.cdf(results[2:4])


def test_different_trackers_under_one_label_are_not_averaged():
    results = [
        made_up("net", np.full(9, error), domain(**{"noise.snr_db": snr}), code_hash=code)
        for snr in (0, 10)
        for code, error in (("old", 1), ("new", 3))
    ]
    ax = plots.sweep(results)
    assert legend_of(ax) == ["net [old]", "net [new]"]
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], [[1, 1], [3, 3]])


def test_the_cdf_and_the_map_pool_a_rows_seeds():
    ax = plots.cdf(seeds())
    assert legend_of(ax) == ["net (2 seeds)"]
    assert ax.lines[0].get_xdata()[[0, -1]] == pytest.approx([19, 23])
    mesh = plots.error_map([*seeds(), made_up("a", ONE)], tracker="net").collections[0]
    assert 20 - 1e-9 <= mesh.get_array().min() <= mesh.get_array().max() <= 22 + 1e-9


@pytest.mark.parametrize(
    ("key", "values", "metric", "labels"),
    [
        ("noise.snr_db", [0, 10], "score", ["SNR (dB)", "0", "mean smoothed axial error (m)"]),
        (
            "bands.mmwave.bandwidth",
            [2e7, 4e8],
            "median",
            ["mmwave bandwidth (MHz)", "20", "median smoothed axial error (m)"],
        ),
        (
            "impairments.timing_jitter",
            [1e-9, 3e-8],
            "online_euclidean_p90",
            ["timing jitter (ns)", "1", "90th percentile of the online Euclidean error (m)"],
        ),
        ("bands.a.ue.antennas", [1, 2], "ms_per_step", ["a UE antennas", "1", "CPU time per step (ms)"]),
    ],
)
def test_a_sweeps_axes_have_words_and_units(key, values, metric, labels):
    ax = plots.sweep([made_up("a", ONE, domain(**{key: value})) for value in values], metric=metric)
    assert [ax.get_xlabel(), ax.get_xticklabels()[0].get_text(), ax.get_ylabel()] == labels
    assert ax.lines[0].get_xdata()[0] == pytest.approx(float(labels[1]))


def test_a_sweep_over_two_keys_has_a_line_for_each_other_value():
    sweep = {"propagation.los": ["always", "never"], "area.high": [[10, 50, 10], [100, 50, 10]]}
    results = risenv.evaluate("centre", episodes=8, sweep=sweep)
    with pytest.raises(RisenvError, match=r"Name the key to plot: propagation\.los, area\.high"):
        plots.sweep(results)
    ax = plots.sweep(results, "propagation.los")
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["always", "never"]
    assert legend_of(ax) == ["centre, area.high=[10,50,10]", "centre, area.high=[100,50,10]"]
    np.testing.assert_allclose(ax.lines[1].get_ydata(), [results[1].score, results[3].score])
    band = ax.collections[2].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx(results[1].interval)


def test_the_error_map_puts_x_across():
    x = made_up("a", np.zeros(5000)).steps["truth"][:, 0]
    mesh = plots.error_map([made_up("a", x)]).collections[0]
    edges = mesh.get_coordinates()[0, :, 0]
    assert abs(mesh.get_array() - (edges[1:] + edges[:-1]) / 2).max() < np.diff(edges)[0] / 2


def test_the_track_is_the_chosen_episodes(centre):
    ax = plots.track(centre, 7)
    np.testing.assert_array_equal(
        ax.lines[0].get_xydata(), risenv.dataset("RISTrack", "test")[7].position[:, :2]
    )
    assert (ax.lines[-1].get_xydata() == [50, 0]).all()
    assert legend_of(ax) == ["truth", f"centre: {centre[0].scores[7]:.3g} m"]


@pytest.mark.parametrize("name", ["cdf", "sweep", "error_map", "track"])
@pytest.mark.filterwarnings("error")
def test_each_draws_on_the_given_axes_and_names_stay_text(name):
    label = "_" + " ".join(AWKWARD_NAMES) + " $"
    results = [made_up(label, [0, 1], domain(**{"noise.snr_db": snr})) for snr in (0, 10)]
    figure = Figure()
    ax, other = figure.subplots(2)
    assert getattr(plots, name)(results if name == "sweep" else results[0], ax=ax) is ax
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert not other.has_data()
    assert label in (ax.get_title() if name == "error_map" else legend_of(ax)[-1])


def test_a_folder_of_results_will_do(tmp_path):
    risenv.evaluate("centre", episodes=3, out=tmp_path)
    assert legend_of(plots.cdf(tmp_path)) == ["centre"]


ONE, TWO = [1.0, 2.0], [3.0, 4.0]


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: plots.cdf([]), "no complete result"),
        (lambda: plots.cdf(replace(made_up("a", ONE), episodes=5)), "a on RISTrack: 2 of 5 episodes"),
        (
            lambda: plots.cdf([made_up("a", ONE), made_up("a", TWO, domain("Other"))]),
            "Choose one environment",
        ),
        (lambda: plots.cdf(made_up("a", ONE), metric="online_axiel"), "Did you mean 'online_axial'"),
        (lambda: plots.error_map([made_up("a", ONE), made_up("b", TWO)]), "Choose one tracker"),
        (lambda: plots.track(made_up("a", ONE), 2), "from 0 to 1, not 2"),
        (lambda: plots.sweep(made_up("a", ONE)), "Nothing was swept"),
        (lambda: plots.sweep(made_up("a", ONE), "noise.snr"), r"Did you mean 'noise\.snr_db'"),
        (lambda: plots.sweep(made_up("a", ONE), "noise.snr_db", metric="meadian"), "Did you mean 'median'"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, cause):
    with pytest.raises(RisenvError, match=cause):
        draw()
