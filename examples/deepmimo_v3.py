"""Write a scenario of DeepMIMO v2 or v3 as path lists, which risenv reads. It needs `pip install DeepMIMOv3`.

python examples/deepmimo_v3.py scenarios/O1_28B street/ --base-station 3 --rows 700 900
"""

import argparse
from pathlib import Path

import DeepMIMOv3
import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scenario", type=Path, help="the folder of .mat files")
parser.add_argument("out", type=Path, help="a new folder, for propagation.scene")
parser.add_argument("--base-station", type=int, default=1, help="from 1, as DeepMIMO v3 counts them")
parser.add_argument("--rows", type=int, nargs=2, required=True, help="the first and last, from 0")
arguments = parser.parse_args()
if arguments.out.exists():
    parser.error(f"{arguments.out} exists")

parameters = DeepMIMOv3.default_params() | {
    "dataset_folder": str(arguments.scenario.resolve().parent),
    "scenario": arguments.scenario.resolve().name,
    "active_BS": np.array([arguments.base_station]),
    "user_rows": np.arange(arguments.rows[0], arguments.rows[1] + 1),
    "num_paths": 25,
    "enable_BS2BS": 0,
}
for end in "bs_antenna", "ue_antenna":  # the package also computes channels, which are not needed
    parameters[end]["shape"] = np.array([1, 1])
[station] = DeepMIMOv3.generate_data(parameters)


def lines(paths):
    """The package gives a power gain and angles from the zenith."""
    if not paths["num_paths"]:
        return ""
    columns = [paths["phase"], paths["ToA"], 30 + 10 * np.log10(paths["power"])]
    columns += [paths["DoA_phi"], 90 - paths["DoA_theta"], paths["DoD_phi"], 90 - paths["DoD_theta"]]
    return "".join(" ".join(f"{value:.12g}" for value in path) + "\n" for path in zip(*columns, strict=True))


arguments.out.mkdir(parents=True)
np.savetxt(arguments.out / "AP_pos.txt", [station["location"]], "%.12g")
np.savetxt(arguments.out / "UE_pos.txt", station["user"]["location"], "%.12g")
(arguments.out / "Info_BM.txt").write_text("<ue>\n".join(map(lines, station["user"]["paths"])))
print(f"Wrote {arguments.out}. Give the band the scenario's carrier.")
