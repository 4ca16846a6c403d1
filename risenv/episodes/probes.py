"""Checking the phases that a tracker or an agent asks for."""

from collections.abc import Mapping
from typing import Any

from risenv.episodes.episode import Patterns
from risenv.errors import RisenvError, suggest
from risenv.site import Site
from risenv.site.pilots import real_phases


class Probes:
    """Turns `{"<band>_phases": (pilots, elements)}` into the patterns of one site's hardware."""

    def __init__(self, site: Site) -> None:
        self.by_key = {
            f"{band}_phases": (site.bands.index(band), pilots) for band, pilots in site.pilots.items()
        }

    def patterns(self, asked: Any, besides: tuple[str, ...] = ()) -> Patterns:
        """The next frame's patterns, from what a tracker asked for.

        Args:
            besides: Other keys that `asked` may have.
        """
        if not isinstance(asked, dict | Mapping):
            raise RisenvError(
                f"probe() should return a dictionary, as in {{'mmwave_phases': …}}, not {asked!r:.60}."
            )
        patterns = {}
        for key, value in asked.items():
            if key in besides:
                continue
            if key not in self.by_key:
                advice = suggest(key, [*self.by_key, *besides]) or "This site has no pilots."
                raise RisenvError(f"Unknown key {key!r}. {advice}")
            (band, pilots), phases = self.by_key[key], real_phases(value, key)
            if phases.shape != pilots.shape:
                raise RisenvError(
                    f"{key} should have the shape (pilots, elements) = {pilots.shape}, not {phases.shape}."
                )
            try:
                patterns[band] = pilots.coefficients(phases)
            except RisenvError:
                raise RisenvError(f"{key} should be finite, and some of them are NaN or infinite.") from None
        return patterns
