"""Track a robot on measured Wi-Fi CSI, in which every packet has a phase and a delay of its own.

    python wsr.py wsr.npz

The data is `LOS_Set_A` of github.com/Harvard-REACT/WSR-Toolbox-Dataset (BSD 2-Clause), and is not part of
risenv. Gather it into an archive with a row for each packet: `csi` (steps, 3 anchors, 30 tones), `time`,
`position` (steps, 3), `take` (which drive) and `split` (by name), and the card's 30 `frequencies` in Hz.
"""

import sys
from pathlib import Path

import numpy as np

import risenv

data, site = np.load(sys.argv[1]), Path(__file__).with_name("wsr.toml")
csi = {f"wifi_{name}_direct": data["csi"][:, anchor] for anchor, name in enumerate("abc")}
steps = {"time": data["time"], "position": data["position"], "takes": data["take"], "split": data["split"]}
tones = {"wifi": data["frequencies"]}
risenv.write_recording("wsr.h5", csi, site=site, frequencies=tones, overwrite=True, **steps)

results = risenv.evaluate([risenv.train(name, "wsr.h5") for name in ("radiomap", "knn")], "wsr.h5")
print(results.summary()[["tracker", "score", "online", "inside_share"]].to_string(index=False))
