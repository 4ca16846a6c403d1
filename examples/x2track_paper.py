"""Rerun the experiments behind Figs. 4 to 9 of the X²Track paper (Hu, Niyato and Luo, arXiv 2405.06299).

    python examples/x2track_paper.py [--quick] [--out x2track-paper] [FIGURE ...]

All six figures take about 30 minutes of one core, and a second run reuses the weights and scores in `--out`.
`--quick` only shows that everything runs. The shipped weights stand in wherever they are the experiment.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import risenv
from risenv.drawing.style import line_style, plain_log_ticks, tidy
from risenv.evaluation.results.statistics import interval

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("figures", nargs="*", type=int, metavar="FIGURE", help="from 4 to 9; by default all")
parser.add_argument("--quick", action="store_true")
parser.add_argument("--out", type=Path, default=Path("x2track-paper"))
arguments = parser.parse_args()
OUT = arguments.out / "quick" if arguments.quick else arguments.out
OUT.mkdir(parents=True, exist_ok=True)

ABLATION = {"frame_epochs": 2, "epochs": 4}
QUICK = {risenv.train: {"frame_epochs": 0, "epochs": 1}, risenv.adapt: {"adapt_epochs": 1, "adapt_steps": 1}}
ERROR = "axial error (m)"


def learn(how, label, tracker, env, config=None, options=None, **counts):
    """Train or adapt, unless that is already done, and return the tracker's name with its weights."""
    path = OUT / f"{label}.safetensors"
    if arguments.quick:
        options = (options or {}) | QUICK[how] | {"batch": 32, "optimiser": "adam"}
        counts = dict.fromkeys(counts, 2)
    if not path.exists():
        how(tracker, env, config=config, options=options, out=path, **counts)
    return f"{tracker}@{path}"


def train(label, tracker="x2track", config=None, episodes=10_000, **options):
    return learn(risenv.train, label, tracker, "RISTrack", config, options, episodes=episodes)


def score(label, tracker, env="RISTrack", config=None, episodes=1000):
    episodes = 2 if arguments.quick else episodes
    [result] = risenv.evaluate(tracker, env, config=config, episodes=episodes, out=OUT, progress=False)
    print(f"  {label:<34}{estimate(result.scores)}   deviation {result.metrics['std']:.3f}")
    return result


def estimate(values):
    return "{:.3f} [{:.3f}, {:.3f}]".format(values.mean(), *interval(values))


def compare(results, reference):
    """Paired differences: every configuration plays the same tracks."""
    for label, result in results.items():
        if label != reference:
            print(f"  {f'{label} − {reference}':<34}{estimate(result.scores - results[reference].scores)}")


def curve(ax, index, label, tracker, stage, column="validation"):
    rows = [row for row in risenv.make_tracker(tracker).history if row["stage"] == stage]
    heights = [row.get(column, np.nan) for row in rows]
    ax.plot(range(1, len(rows) + 1), heights, marker="o", ms=3, label=label, **line_style(index))
    log_errors(ax, xlabel="epoch", xticks=range(1, len(rows) + 1))


def boxes(ax, results):
    """Each period's error: quartiles, the 5th and 95th percentiles, and the mean as a +."""
    marks = {"meanprops": {"marker": "+", "markeredgecolor": "black"}, "showmeans": True, "showfliers": False}
    ax.boxplot([each.scores for each in results.values()], tick_labels=list(results), whis=(5, 95), **marks)
    log_errors(ax)


def log_errors(ax, **labels):
    ax.set(yscale="log", ylabel=ERROR, **labels)
    plain_log_ticks(ax.yaxis)


def papers_input():
    """An epoch reads at most 1 GB, which is half of the data in this form."""
    return train("frequency", domain="frequency", frame_epochs=4, epochs=8)


def figure_4(figure):
    """Pre-training the frame encoders."""
    ways = {"pre-trained": {}, "frozen": {"frozen": True}, "not pre-trained": {"frame_epochs": 0}}
    trackers = {label: train(label, **ABLATION | options) for label, options in ways.items()}
    for ax, column in zip(figure.subplots(1, 2, sharey=True), ("loss", "validation"), strict=True):
        for index, (label, tracker) in enumerate(trackers.items()):
            curve(ax, index, label, tracker, "sequences", column)
        ax.set_title("training" if column == "loss" else column, fontsize=10)
        ax.legend(frameon=False)
    trackers["the paper's input"] = papers_input()
    compare({label: score(label, tracker) for label, tracker in trackers.items()}, "pre-trained")


def figure_5(figure):
    """Modalities and bands."""
    sub6, mmwave = {"bands.mmwave": False}, {"bands.sub6": False}
    equal = {"noise.reference": "each", "noise.snr_db": 5}
    configs = {
        "direct": {"bands.sub6.surfaces.ris": False, "bands.mmwave.surfaces.ris": False},
        "RIS": {"bands.sub6.direct": False, "bands.mmwave.direct": False},
        "5.9 GHz": sub6,
        "28 GHz": mmwave,
        "all": None,
        "5.9 GHz at 5 dB": sub6 | equal,
        "28 GHz at 5 dB": mmwave | equal,
        "all at 5 dB": equal,
    }
    results = {
        label: score(
            label, train(label if config else "pre-trained", config=config, **ABLATION), config=config
        )
        for label, config in configs.items()
    }
    compare(results, "all")
    compare({label: results[label] for label in ("5.9 GHz", "28 GHz")}, "28 GHz")
    compare({label: results[label] for label in ("5.9 GHz at 5 dB", "28 GHz at 5 dB")}, "28 GHz at 5 dB")
    figure.set_figheight(7.5)
    top, *maps = figure.subplot_mosaic("aaa;bcd;efg").values()
    boxes(top, {label.replace(" at", "\nat"): result for label, result in results.items()})
    for ax, label in zip(maps, list(results)[2:], strict=True):
        risenv.plots.error_map([results[label]], ax=ax).set_title(label, fontsize=10)
        [cells] = ax.collections
        cells.set_clim(0.3, 3)
        cells.colorbar.set_ticks([0.5, 1, 2], labels=["0.5", "1", "2"])
        cells.colorbar.set_label(ERROR)


def sequence_encoders():
    """The shipped `birnn` and `tcn`, and a transformer trained just as they were."""
    options = {"frames": "RISTrack", "frozen": True, "frame_epochs": 0, "epochs": 24}
    return {"x2track": train("transformer", episodes=40_000, **options), "birnn": "birnn", "tcn": "tcn"}


def figure_6(figure):
    """Sequence encoders."""
    trackers = sequence_encoders() | {"nonseq": "nonseq"}
    results = {label: score(label, tracker) for label, tracker in trackers.items()}
    compare(results, "x2track")
    boxes(figure.subplots(), results)


def figure_7(figure):
    """Uplink traffic. Unequal traffic is scored with the network for the same total."""

    def traffic(sub6, mmwave):
        return {"bands.sub6.p_uplink": sub6, "bands.mmwave.p_uplink": mmwave}

    left, right = figure.subplots(1, 2, sharey=True)
    cases = [(0.1, 0.1), (0.5, 0.5), (0.9, 0.9), (0.1, 0.9), (0.9, 0.1)]
    for index, (name, tracker) in enumerate(sequence_encoders().items()):
        options = {"start": tracker.partition("@")[2] or "RISTrack", "frozen": True, "frame_epochs": 0}
        options |= {"epochs": 3, "learning_rate": 5e-4}
        trained = {p: train(f"{name} {p}", name, traffic(p, p), int(1200 / p), **options) for p in (0.5, 0.9)}
        trained[0.1] = tracker
        means = [
            score(f"{name} {case}", trained[sum(case) / 2], config=traffic(*case), episodes=200).score
            for case in cases
        ]
        left.plot([0.1, 0.5, 0.9], means[:3], marker="o", label=name, **line_style(index))
        right.plot([-0.8, 0, 0.8], [means[3], means[1], means[4]], marker="o", **line_style(index))
    log_errors(left, xlabel="uplink probability in both bands")
    log_errors(right, xlabel="probability at 5.9 GHz minus that at 28 GHz")
    left.legend(frameon=False)


def figure_8(figure):
    """Adaptation methods, with the RISs moved."""
    env, ax = "RISTrack-MovedRIS", figure.subplots()
    methods = {method: {"method": method} for method in ("finetune", "uda", "sda", "semi-sda")}
    trackers = {"x2track": f"x2track@{env}"} | {
        label: learn(risenv.adapt, label, "x2track", env, options=options, labelled=500, unlabelled=10_000)
        for label, options in methods.items()
    }
    for index, (label, tracker) in enumerate(trackers.items()):
        curve(ax, index, label, tracker, "adaptation")
    figure.legend(loc="outside right center", frameon=False)
    trackers["unadapted"] = "x2track"
    compare({label: score(label, tracker, env) for label, tracker in trackers.items()}, "x2track")


def figure_9(figure):
    """The other shifts."""
    left, right = figure.subplots(1, 2)
    adapted, unadapted = {}, {"source": score("source", "x2track")}
    for shift in "StrongReflections", "NearRIS", "HighBS":
        env = f"RISTrack-{shift}"
        adapted[shift] = score(shift, "x2track", env)
        adapted[f"{shift}, adapted"] = score(f"{shift}, adapted", f"x2track@{env}", env)
    for shift in "BigUE", "FastUE", "ManyReflections", "Noisy", "Chaotic":
        unadapted[shift] = score(shift, "x2track", f"RISTrack-{shift}")
    offsets = {"bands.sub6.ue.offset": [0, 0, -0.14], "bands.mmwave.ue.offset": [0, 0, 0.14]}
    unadapted["BigUE, offset only"] = score("BigUE, offset only", "x2track", config=offsets)
    compare(unadapted, "source")
    score("BigUE, the paper's input", papers_input(), "RISTrack-BigUE")
    figure.set_figheight(4)
    for ax, results in (left, adapted), (right, unadapted):
        boxes(ax, results)
        ax.set_xticklabels(results, rotation=30, ha="right")


EXPERIMENTS = dict(enumerate([figure_4, figure_5, figure_6, figure_7, figure_8, figure_9], start=4))
if unknown := set(arguments.figures) - set(EXPERIMENTS):
    parser.error(f"there is no figure {min(unknown)}; choose from 4 to 9")
for number in arguments.figures or EXPERIMENTS:
    print(f"Fig. {number}. {EXPERIMENTS[number].__doc__} Smoothed mean {ERROR} [95% interval]:", flush=True)
    canvas = Figure((8, 3.2), layout="constrained")
    EXPERIMENTS[number](canvas)
    for axes in canvas.axes:
        tidy(axes)
    canvas.savefig(OUT / f"x2track_figure_{number}.png", dpi=110)
