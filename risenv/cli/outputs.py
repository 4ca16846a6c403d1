"""The pictures and tables that commands write, and how an earlier one is told from a user's own file."""

from pathlib import Path

from risenv.files import Kind

_SIGNATURES = {".png": b"\x89PNG", ".gif": b"GIF8", ".pdf": b"%PDF", ".svg": b"<svg"}


def maker(command: str) -> str:
    """What a picture's metadata names as its maker."""
    return f"risenv {command}"


def picture(suffix: str, command: str) -> Kind:
    """The command replaces its own pictures unasked, and any other of the format with `--overwrite`."""
    return Kind(
        f"a {suffix[1:].upper()} picture",
        lambda path: _SIGNATURES[suffix] in _head(path),
        lambda path: maker(command).encode() in path.read_bytes(),
    )


def table(heading: str) -> Kind:
    """A CSV file with these columns. Only `--overwrite` replaces one to which a user has added more."""
    return Kind(
        f"a table of {heading}",
        lambda path: heading.encode() in _head(path),
        lambda path: _head(path).splitlines()[:1] == [heading.encode()],
    )


def sign(path: Path, command: str) -> None:
    """Name the maker in a finished PNG or GIF."""
    from PIL import Image, PngImagePlugin

    if path.suffix.lower() == ".gif":  # a comment block before the trailer saves encoding every frame again
        text = maker(command).encode()
        path.write_bytes(path.read_bytes()[:-1] + b"!\xfe" + bytes([len(text)]) + text + b"\0;")
        return
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", maker(command))
    with Image.open(path) as image:
        image.copy().save(path, pnginfo=notes)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)
