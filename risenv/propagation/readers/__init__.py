"""Ray-traced scenes from files. A module per format converts it to the uplink form of `Scene`."""

import math
from collections.abc import Mapping
from pathlib import Path

from risenv.errors import RisenvError
from risenv.propagation.readers import deepmimo, native, path_list
from risenv.propagation.scene import Scene
from risenv.site import Area

STREET = Path(__file__).parents[1] / "street"


def check_carriers(scene: Path | None, carriers: Mapping[str, float]) -> None:
    """Refuse different `carriers` (in Hz, by band) in a scene that states none, and so would serve them all.

    `load_scene` checks the scenes that state a carrier.
    """
    if len(set(carriers.values())) > 1 and _is_path_list(_folder(scene)):
        bands = ", ".join(f"{name} at {carrier / 1e9:g} GHz" for name, carrier in carriers.items())
        raise RisenvError(
            f"The path lists in {scene} were traced at one carrier, but the bands have several: {bands}. "
            "Keep the band that was traced, and set bands.NAME = false for the others."
        )


def station_names(scene: Path | None, carrier: float) -> dict[str, int]:
    """A scene's base stations by the names of the receivers that `risenv trace` traced them for."""
    folder = _folder(scene)
    names = native.receivers(folder, carrier) if (folder / native.FILE).exists() else []
    return {name: index for index, name in enumerate(names) if name}


def load_scene(
    scene: Path | None, *, carrier: float, base_station: int = 0, area: Area | None = None
) -> Scene:
    """Read a folder written by `risenv trace`, a DeepMIMO v4 scenario or a set of path lists.

    Args:
        scene: The folder, or None for the built-in street.
        carrier: The band's, in Hz. Path lists state none; a scene that states another is refused.
            `risenv trace` stores a scene for each of a site's carriers.
        base_station: Which of the scene's base stations receives, from 0.
        area: Only the points inside it are held in memory.
    """
    folder = _folder(scene)
    if (folder / native.FILE).exists():
        loaded = native.read(folder, carrier, base_station, area)
    elif _is_path_list(folder):
        loaded = path_list.read(folder, carrier, base_station, area)
    elif deepmimo.matches(folder):
        loaded = deepmimo.read(folder, base_station, area)
    else:
        raise RisenvError(
            f"{folder} is not a scene: it has no {native.FILE} (from `risenv trace`), "
            "params.json (DeepMIMO v4) or UE_pos.txt (path lists)."
        )

    if not math.isclose(loaded.carrier, carrier, rel_tol=1e-6):
        name = "The built-in street" if scene is None else f"The scene {folder}"
        raise RisenvError(
            f"{name} was traced at {loaded.carrier / 1e9:g} GHz, but the band's carrier is "
            f"{carrier / 1e9:g} GHz."
        )
    return loaded


def _folder(scene: Path | None) -> Path:
    folder = STREET if scene is None else Path(scene)
    if not folder.is_dir():
        cause = "is a file: name the folder that holds it" if folder.exists() else "does not exist"
        raise RisenvError(f"The scene {folder} {cause}.")
    return folder


def _is_path_list(folder: Path) -> bool:
    return not (folder / native.FILE).exists() and path_list.matches(folder)
