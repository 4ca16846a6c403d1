"""Which results a folder keeps, so that finished work is never replaced by less.

The results of one label, options, weights and configuration are *rivals*. The first has the plain file name,
and any that must stay beside it add `-2`, `-3` and so on.
"""

from itertools import count
from pathlib import Path

import numpy as np

from risenv.evaluation.results.result import Result
from risenv.evaluation.results.storage import SUFFIX, file_name, read_result, write_result
from risenv.files import locked


def rivals(result: Result, folder: Path) -> dict[Path, Result]:
    """Those in a folder, by file."""
    stem, found = file_name(result).removesuffix(SUFFIX), {}
    for path in sorted(folder.glob(f"{stem}*{SUFFIX}")):
        try:
            found[path] = read_result(path)
        except FileNotFoundError:
            continue  # another run has just superseded it
    return found


def same_making(result: Result, other: Result) -> bool:
    """Whether two rivals of a tracker given by name come from the same code, data files and libraries."""
    mine, theirs = ((each.card.code_hash, each.card.data_hash, each.versions) for each in (result, other))
    return result.card.code_hash is not None and mine == theirs


def keep(result: Result, folder: Path) -> None:
    """Store a result, unless the same tracker has got further already, and remove what it supersedes.

    It supersedes the same tracker's results that it reaches, and those of its earlier code or data files.
    """
    plain = folder / file_name(result)
    with locked(plain):
        stored, named = rivals(result, folder), result.card.code_hash is not None
        alike = same_making if named else _same_answers
        same = [path for path, other in stored.items() if alike(result, other)]
        if any(_reaches(stored[path], result) and not _reaches(result, stored[path]) for path in same):
            return
        superseded = {path for path in (stored if named else same) if _reaches(result, stored[path])}
        others = (folder / f"{plain.name.removesuffix(SUFFIX)}-{number}{SUFFIX}" for number in count(2))
        target = plain
        while target in stored and target not in superseded:
            target = next(others)
        write_result(result, folder, target.name)
        for path in superseded - {target}:
            path.unlink(missing_ok=True)


def _reaches(result: Result, other: Result) -> bool:
    """Whether it has as many episodes, and a score if the other has one."""
    scored = result.status == "complete" or other.status != "complete"
    return scored and len(result.seconds) >= len(other.seconds)


def _same_answers(result: Result, other: Result) -> bool:
    """An object has no hash, so it is known by its steps in the episodes that both have played."""
    shared = min(len(result.seconds), len(other.seconds))
    mine, theirs = result.resized(shared).steps, other.resized(shared).steps
    return not shared or all(
        name in theirs and np.array_equal(column, theirs[name], equal_nan=True)
        for name, column in mine.items()
    )
