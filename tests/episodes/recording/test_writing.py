"""Writing loses nothing, and neither writing nor reading holds the CSI in memory."""

import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import risenv
from risenv import RisenvError
from risenv.episodes.recording.writer import Writer
from tests.support import ONE_BAND

SIGNALLED_MID_WRITE = """
import os, sys
from risenv.cli import main
from risenv.episodes.recording.writer import Writer

add, number = Writer.add, int(sys.argv.pop())

def add_then_signal(writer, block):
    add(writer, block)
    if writer.csi_bytes > 3e6:
        os.kill(os.getpid(), number)

Writer.add = add_then_signal
main()
"""


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 130)])
def test_a_kill_during_a_write_leaves_the_old_file_whole(copy, number, status):
    old = copy.read_bytes()
    command = [sys.executable, "-c", SIGNALLED_MID_WRITE, "record", "--out", copy, "--overwrite", str(number)]
    assert subprocess.run(command, capture_output=True).returncode == status
    assert copy.read_bytes() == old
    assert number == signal.SIGKILL or list(copy.parent.iterdir()) == [copy]


def test_an_existing_file_is_kept_unless_asked(copy):
    old = copy.read_bytes()
    with pytest.raises(RisenvError, match="exists"):
        risenv.record(copy, "RISTrack", 1)
    with pytest.raises(RisenvError, match="exists"):
        risenv.write_recording(copy, {}, [0], "RISTrack")
    assert copy.read_bytes() == old


def test_a_file_that_appears_meanwhile_is_kept(tmp_path, monkeypatch):
    path, finish = tmp_path / "csi.h5", Writer.finish
    monkeypatch.setattr(Writer, "finish", lambda writer: (finish(writer), path.write_text("theirs")))
    with pytest.raises(RisenvError, match=r"saved as .*csi-2\.h5"):
        risenv.record(path, "RISTrack", 1)
    assert path.read_text() == "theirs"


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_one_long_episode_streams_out_and_back(tmp_path):
    path, config = tmp_path / "long.h5", ONE_BAND | {"episode.duration": 50}
    risenv.record(tmp_path / "warm.h5", "RISTrack", 1)
    risenv.evaluate("centre", tmp_path / "warm.h5")
    writing = peak_bytes(lambda: risenv.record(path, "RISTrack", {"test": 1}, config=config))
    reading = peak_bytes(lambda: risenv.evaluate("centre", path))
    assert path.stat().st_size > 170e6
    assert max(writing, reading) < 16e6
    path.unlink()


def test_measured_csi_streams_from_a_memory_map(tmp_path):
    site = risenv.load_site("RISTrack", ONE_BAND | {"bands.mmwave.direct": False})
    shape = (3000, *site.streams["mmwave_ris"].shape[:-1])
    csi = np.lib.format.open_memmap(tmp_path / "csi.npy", "w+", np.complex64, shape)
    csi[:] = 1 + 1j
    arguments = tmp_path / "csi.h5", {"mmwave_ris": csi}, np.arange(len(csi)) / 100, site
    assert peak_bytes(lambda: risenv.write_recording(*arguments)) < 16e6 < csi.nbytes / 6
    for path in tmp_path.iterdir():
        path.unlink()
