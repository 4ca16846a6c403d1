"""The page in a real browser, at the width of a phone."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote, unquote

import pytest

from tests.evaluation.support import AWKWARD_NAMES

SCRIPT, *OTHERS = AWKWARD_NAMES


@pytest.fixture(scope="module")
def seen(board, tmp_path_factory):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser is None:
        pytest.skip("needs Chromium")
    address = f"{Path(__file__).with_name('probe.html').as_uri()}#{quote((board / 'index.html').as_uri())}"
    flags = (
        "--headless --no-sandbox --disable-gpu --disable-background-networking --allow-file-access-from-files"
    )
    profile = f"--user-data-dir={tmp_path_factory.mktemp('profile')}"
    command = [browser, *flags.split(), profile, "--dump-dom", address]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=180).stdout
    return json.loads(unquote(re.search(r'<pre id="seen">(.*?)</pre>', dom)[1]))


def test_names_stay_text(seen):
    assert seen["opening"] == [SCRIPT, "twin", *OTHERS, "net"]
    assert seen["title"] == "</title><u>Ours"
    assert seen["note"] == "broken failed: <b>bad</b> | 100%"


def test_a_heading_sorts_by_number_both_ways(seen):
    assert seen["ascending"] == [SCRIPT, "twin", "net", *OTHERS] == seen["descending"][::-1]


def test_the_filters_narrow_by_class_and_by_environment(seen):
    assert seen["ofClass"] == [["RISTrack"], ["net"]]
    assert seen["ofEnvironment"] == ["../<i>site"]


def test_a_phone_shows_the_scores_without_scrolling_sideways(seen):
    assert seen["overflow"] == 0
    assert seen["scoreEdge"] <= 375
