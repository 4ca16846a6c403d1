"""Rows of numbers in a text file, however an editor or a spreadsheet saved it."""

import csv
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from risenv.errors import RisenvError

MAX_BYTES = 2**31

_PLAIN = str.maketrans(""",;|"'−""", "     -")
_SEPARATORS = "\t;|, "
_ERROR_CELL = re.compile(r"#\S+[!?]|#\w{1,2}/\w{1,2}|#nv|err:\d+")
"""#REF!, #NAME?, #N/A and their translations, which keep the shape, and LibreOffice's Err:502."""
_NO_NUMBER = re.compile(r"#[^\s\d+.-]\S*|err:\d+|n/?a|null|none|-+")
"""What may stand in a number's place. A row that is commented out has a number or a space after its #."""
_BROKEN_NOTE = re.compile(r'(?<=[,;\t])"[^\W\d][^"\n]*(\n[^\W\d][^"\n]*)+"(?=[,;\t\n]|$).*')
_QUOTED_THOUSANDS = re.compile(r'"-?\d{1,3}(,\d{3})+\.\d+"')
_WORDS = re.compile(r"(?<!\d)[^\W\d].*|#.*")
_COLUMN_NAMES = re.compile(r"(\b[xyz](_[a-z]+| ?[(\[]\w+[)\]])?([\s,;|]+|$)){3}")
"""Only such a comment is a title, as NumPy writes one; `# z is up, x east, y north` gives no order."""
_OTHER_UNIT = r"(mm|cm|km|ft|feet|inch(?:es)?|(?:milli|centi|kilo)met(?:re|er)s?)\b"

Row = list[float] | str


def _read_lines(file: Path) -> list[str]:
    """In lower case."""
    try:
        if file.stat().st_size > MAX_BYTES:
            raise RisenvError(f"{file} is over the limit of {MAX_BYTES >> 30} GiB.")
        text = file.read_text(encoding="utf-8-sig", errors="replace").lower()
    except OSError as error:
        raise RisenvError(f"Cannot read {file}: {error.strerror}.") from None
    if "\0" in text:
        raise RisenvError(f"{file} is not UTF-8 text. Save it as UTF-8.")
    if '"' in text:
        # The lines that a quoted note spans become one, and the others keep their numbers.
        text = _BROKEN_NOTE.sub(lambda row: row[0].replace("\n", " ") + "\n" * row[0].count("\n"), text)
        text = _QUOTED_THOUSANDS.sub(lambda cell: cell[0].replace(",", ""), text)
    return text.split("\n")


def numbers(file: Path) -> list[float]:
    """Every number of a file, in rows of any length."""
    return [value for row in rows(file, None) if isinstance(row, list) for value in row]


def positions(file: Path) -> list[list[float]]:
    """Rows of x, y and z in metres. A title that names those columns gives their places and their order."""
    lines, order = _read_lines(file), [0, 1, 2]
    for index, line in enumerate(lines):
        if sum(map(_is_number, _fields(line.partition("#")[0]))) >= 3:
            break
        if line.lstrip().startswith("#") and not _COLUMN_NAMES.search(line):
            continue
        if unit := re.search(rf"(?:\b[xyz][ _/]*|[(\[]|\bin ){_OTHER_UNIT}", line):
            raise RisenvError(f"{file}, line {index + 1}: positions must be in metres, not {unit[1]}.")
        if sorted(listed := _axes(line)) == ["x", "y", "z"]:
            order = [listed.index(axis) for axis in "xyz"]
            lines[index + 1 :] = _without_other_columns(line.lstrip("# "), lines[index + 1 :])
    return [[row[axis] for axis in order] for row in rows(file, 3, lines=lines) if isinstance(row, list)]


def rows(
    file: Path, columns: int | None, *, markers: tuple[str, ...] = (), lines: list[str] | None = None
) -> Iterator[Row]:
    """Rows of numbers, and the markers between them. Titles may stand above them, and a note after each."""
    started = False
    plain = "\n".join(_with_points(lines or _read_lines(file))).translate(_PLAIN)
    for number, line in enumerate(plain.split("\n"), start=1):
        try:
            values = list(map(float, fields := line.split()))
        except ValueError:
            if (marker := line.partition("#")[0].strip()) in markers:
                yield marker
                continue
            try:
                values = _among_words(fields, columns or 1, started)
            except RisenvError as error:
                raise RisenvError(f"{file}, line {number}: {error}") from None
        if values:
            if columns and len(values) != columns:
                raise RisenvError(f"{file}, line {number}: expected {columns} numbers, got {len(values)}.")
            started = True
            yield values


def _among_words(fields: list[str], columns: int, started: bool) -> list[float]:
    """The numbers before a comment or a note; none for a title."""
    cells = fields[:columns]
    gaps = [cell for cell in cells if not _is_number(cell)]
    is_row = len(cells) == columns > 1 or any(map(_ERROR_CELL.fullmatch, gaps))
    if gaps and is_row and all(map(_NO_NUMBER.fullmatch, gaps)) and cells[0].strip("#-"):
        advice = " Put a space after the # of a comment." * gaps[0].startswith("#")
        raise RisenvError(f"{gaps[0][:40]!r} is a missing value or a spreadsheet's error.{advice}")

    # Microsoft's C library prints 1.#INF and -1.#IND.
    fields = re.split(r"(?<!\d\.)#", " ".join(fields))[0].split()
    values = list(map(float, takewhile(_is_number, fields)))
    words = [field for field in fields if not _is_number(field)]
    if not words:
        return values
    if len(values) >= columns:
        if len(words) == 1 and re.fullmatch(_OTHER_UNIT, words[0]):
            raise RisenvError(f"positions must be in metres, not {words[0]}.")
        return values
    # A first row with one damaged value is an error, not a title.
    if started or values or "#" in words[0] or len(fields) - len(words) >= max(columns - 1, 2):
        raise RisenvError(f"{words[0][:40]!r} is not a number.")
    return []


def _without_other_columns(title: str, lines: list[str]) -> list[str]:
    """The cells under x, y and z, where a table also has columns such as names, numbers or notes."""
    separator = next((mark for mark in _SEPARATORS if mark in title.strip()), ",")

    def cells(line: str) -> list[str]:
        line = line.strip() if separator == " " else line
        found = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))
        while found and not found[-1].strip():
            found.pop()
        return found

    heads = cells(title)
    kept = [index for index, head in enumerate(heads) if len(_axes(head)) == 1 and head[0] not in "(["]
    if len(kept) != 3 or len(heads) == 3:
        return lines
    table = [[] if re.match(r"\s*#(\s|[-+\d])", line) else cells(line) for line in lines]
    # In `Positions x y z`, the first word heads no column.
    if not any(len(row) > kept[-1] and re.match(r"[-−+]?\d", row[kept[-1]]) for row in table):
        return lines
    return [
        "\t".join(f'"{row[index]}"' for index in kept)
        if len(row) > kept[-1] and _is_cut_right(row, heads) and any(row[index] for index in kept)
        else line
        for row, line in zip(table, lines, strict=True)
    ]


def _is_cut_right(row: list[str], heads: list[str]) -> bool:
    """Only a note in the last column may hold the separator. Otherwise the cells may have shifted."""
    return len(row) <= len(heads) or not _is_number(row[len(heads) - 1])


def _with_points(lines: list[str]) -> list[str]:
    """Decimal commas become points, if no number has a point and some comma cannot mark thousands."""
    if any(re.search(r"\d\.\d", _WORDS.sub("", line)) for line in lines):
        return lines
    figures = _WORDS.sub("", "\n".join(lines))
    if not re.search(r"\d,(\d{1,2}(?!\d)|\d{4})", figures):
        return lines
    if re.search(r'"[-−]?\d+,\d[^",]*"', figures):
        return [re.sub(r'("[-−]?\d+),(\d[^",]*")', r"\1.\2", line) for line in lines]
    if re.search(r"\d[ \t;|]+[-−]?\d", figures):
        return [line.replace(",", ".") for line in lines]
    return lines


def _axes(title: str) -> list[str]:
    return [word for word in re.findall("[a-z]+", title) if word in ("x", "y", "z")]


def _fields(line: str) -> list[str]:
    return line.translate(_PLAIN).split()


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True
