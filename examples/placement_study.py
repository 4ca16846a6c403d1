"""Where should the RIS go? Compare three spots by their scores and their coverage maps, at 23 dBm.

python placement_study.py [--quick]
"""

import sys

from matplotlib.figure import Figure

import risenv

QUICK = "--quick" in sys.argv
SPOTS = {
    "south, 5 m up": {"position": [0, 0, 5], "normal": [0, 1, 0]},
    "south, 9 m up": {"position": [0, 0, 9], "normal": [0, 1, 0]},
    "east, 5 m up": {"position": [15, 12.5, 5], "normal": [-1, 0, 0]},
}
SHORTER = {"episode.duration": 0.2, "bands.mmwave.surfaces.ris.shape": [16, 16]} if QUICK else {}

figure = Figure((15, 4.6), layout="constrained")
for ax, (name, spot) in zip(figure.subplots(1, 3), SPOTS.items(), strict=True):
    # The link budget is the same wherever the RIS goes, so a spot far from the receiver pays for it.
    config = {"bands.mmwave.surfaces.ris": spot} | SHORTER

    # Moving users: every spot is scored on the same tracks.
    (moving,) = risenv.evaluate("bayes", "RISSense", config=config, episodes=2 if QUICK else 100)

    # Still users, place by place.
    spacing, episodes = (10, 1) if QUICK else (2.5, 2)
    still = risenv.coverage(
        "bayes", "RISSense", config=config, spacing=spacing, episodes=episodes, threshold=0.03
    )

    low, high = moving.interval
    print(f"{name:16} {moving.score:.3f} m ({low:.3f} to {high:.3f}); {still.share:.1%} under 0.03 m")
    risenv.plots.coverage_map(still, limits=(0.003, 1), ax=ax)
    ax.set_title(f"{name}: {still.share:.0%} under 0.03 m")
figure.savefig("placement.png", dpi=80)
