"""Writing a leaderboard's files, over nothing but an earlier leaderboard's."""

import re
from contextlib import ExitStack
from pathlib import Path

from risenv.files import Destination, Kind

MAKER = "risenv leaderboard"

_OPENINGS = {
    ".html": rb'.*<meta name="generator" content="risenv leaderboard">',
    ".md": rb"# [^\n]*\s+Scored by risenv ",
    ".tex": rb"% Made by risenv leaderboard",
    ".csv": rb"(\xef\xbb\xbf)?table,rank,tied_with,",
    ".png": rb"\x89PNG",
    ".pdf": rb"%PDF",
}


def save(folder: Path, files: dict[str, bytes], overwrite: bool) -> None:
    """Write `files`, by their paths within `folder`: all of them, or on a refusal or a full disk none."""
    earlier = _pictures_of(folder / "index.html")

    def is_ours(path: Path) -> bool:
        return path.suffix not in (".png", ".pdf") or path in earlier or MAKER.encode() in path.read_bytes()

    kind = Kind("part of a leaderboard", _has_our_opening, is_ours)
    destinations = {name: Destination(folder / name, kind, overwrite) for name in files}
    with ExitStack() as stack:
        for name, content in files.items():
            stack.enter_context(destinations[name].write()).write_bytes(content)
    for stale in earlier - {folder / name for name in files}:
        stale.unlink(missing_ok=True)


def _has_our_opening(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(_OPENINGS[path.suffix], file.read(2**16), re.DOTALL))


def _pictures_of(page: Path) -> set[Path]:
    if not (page.is_file() and _has_our_opening(page)):
        return set()
    links = re.findall(r'<a href="(plots/[\w-]+\.(?:png|pdf))"', page.read_text("utf-8", errors="replace"))
    return {page.parent / link for link in links}
