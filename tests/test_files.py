"""No command replaces what it should not, and a full disk is one line."""

import errno
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from PIL import Image
from typer.testing import CliRunner

import risenv
from risenv.cli import app
from risenv.files import Destination, Kind, atomic

NOTES = Kind("a note", lambda path: path.read_text().startswith("note"))
COVERAGE = "coverage centre --spacing 100 --episodes 1 --workers 0 --out "
RENDER = "render centre --set episode.duration=0.05 --out "


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    return CliRunner().invoke(app, command.split())


@pytest.mark.parametrize("flag", ["", " --overwrite"])
@pytest.mark.parametrize(
    "command",
    [
        COVERAGE + "data.csv",
        COVERAGE + "data.pdf",
        RENDER + "data.gif",
        "record --episodes 1 --out data.h5",
        "train knn --episodes 1 --out data.npz",
        "adapt geometric --env RISTrack --labelled 1 --out data.toml",
    ],
)
def test_a_file_of_another_kind_is_never_replaced(command, flag):
    mine = Path(command.split()[-1])
    mine.write_text("my measurements\n")
    done = run(command + flag)
    assert done.exit_code == 1
    assert f"{mine} exists and is not" in done.output
    assert mine.read_text() == "my measurements\n"


def test_a_users_hdf5_file_is_not_a_recording():
    with h5py.File("raw.h5", "w") as file:
        file["csi"] = [1, 2]
    with pytest.raises(risenv.RisenvError, match="is not a recording"):
        risenv.record("raw.h5", episodes=1, overwrite=True)


@pytest.mark.parametrize(
    "command", [COVERAGE + "a.csv --out a.pdf --out a.svg --out a.png", RENDER + "a.gif", RENDER + "a.png"]
)
def test_a_command_replaces_its_own_picture_and_a_users_only_on_request(command):
    picture = Path(command.split()[-1])
    Image.new("RGB", (2, 2)).save(picture)
    assert "pass --overwrite" in run(command).output
    assert [run(command + " --overwrite").exit_code, run(command).exit_code] == [0, 0]
    with Image.open(picture) as image:
        image.seek(getattr(image, "n_frames", 1) - 1)
        assert image.convert("RGB").width > 100


@pytest.mark.parametrize("overwrite", [False, True])
def test_two_runs_with_one_destination_are_both_kept(overwrite):
    if overwrite:
        Path("a.txt").write_text("note 0")
    first, second = (Destination("a.txt", NOTES, overwrite) for _ in range(2))

    def write(destination, text):
        with destination.write() as scratch:
            scratch.write_text(text)
            scratch.with_name("a.txt.json").write_text(text)

    write(first, "note 1")
    with pytest.raises(risenv.RisenvError, match=r"saved as a-2\.txt"):
        write(second, "note 2")
    kept = {path.name: path.read_text()[-1] for path in Path().iterdir()}
    assert kept == {"a.txt": "1", "a.txt.json": "1", "a-2.txt": "2", "a-2.txt.json": "2"}


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, "No space left on device"),
        RuntimeError("Error while serializing: I/O error: No space left on device (os error 28)"),
        OSError("4096 requested and 12 written"),
    ],
)
def test_a_full_disk_names_the_file(error):
    with pytest.raises(OSError, match="No space left") as raised, atomic("big.bin"):
        raise error
    assert raised.value.filename == "big.bin"
    assert not list(Path().iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("command", ["record --episodes 2 --out f.h5", "evaluate centre --workers 0 --out f"])
def test_a_full_disk_is_one_line(command):
    limited = "import resource, risenv.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2); "
    risenv.dataset("RISTrack")[0]  # compiled code is cached before the limit holds
    words = [sys.executable, "-c", limited + "risenv.cli.main()", *command.split()]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert line.startswith("Error: f")
    assert line.endswith("File too large.")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("describe --env RISTrack --env=DMATrack", "--env is given 2 times"),
        ("adapt x2track --env RISTrack --env RISTrack-Noisy --out w", "--env is given 2 times"),
        ("evaluate centre --episodes 1 --episodes 2", "--episodes is given 2 times"),
        ("train knn --seed 1 --seed 2", "--seed is given 2 times"),
        ("record --out a.h5 --split test=1 --split test=2", "gives test twice"),
        ("evaluate centre --workers 0 --set noise.snr_db=0 --set noise={snr_db=1}", "given twice"),
    ],
)
def test_a_repeated_option_is_never_dropped(command, message):
    done = run(command)
    assert done.exit_code
    assert message in done.output


def test_redirected_output_survives_a_narrow_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp932")
    done = subprocess.run([sys.executable, "-m", "risenv", "list"], capture_output=True, check=True)
    assert rb"X\xb2Track" in done.stdout
