import csv
import errno
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from PIL import Image

import risenv
from risenv.evaluation.results.cells import number
from risenv.evaluation.results.result import Problem
from risenv.leaderboard.layout import Board
from tests.evaluation.support import AWKWARD_NAMES, domain, made_up, stage


class Page(HTMLParser):
    """The tags of some HTML, and the text of its tables' cells."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.rows, self.in_cell = [], [], False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, text):
        if self.in_cell:
            self.rows[-1][-1] += text


def test_markdown_renders_every_name_as_text_in_its_own_row(board):
    page = Page(MarkdownIt("commonmark").enable("table").render((board / "README.md").read_text("utf-8")))
    ranked = [row[:3] for row in page.rows if "training-free" in row or "trained in the domain" in row]
    script, formula, pipe, path, maths = AWKWARD_NAMES
    assert ranked[:7] == [
        ["1=", script, "2.00"],
        ["1=", "twin", "2.01"],
        ["3", formula, "9.00"],
        ["4", pipe, "30.0"],
        ["5", path, "100"],
        ["6", maths, "400"],
        ["1", "net (3 seeds, s.d. 1.00)", "4.00"],
    ]
    assert not {"script", "b", "i", "u"} & {tag for tag, _ in page.tags}


def test_the_page_needs_nothing_from_outside_its_folder(board):
    tags = Page((board / "index.html").read_text("utf-8")).tags
    links = {attributes[key] for _, attributes in tags for key in ("src", "href") if key in attributes}
    files = {link for link in links if not link.startswith(("#", "data:"))}
    assert files | {"index.html"} == {path.relative_to(board).as_posix() for path in board.rglob("*.*")}
    assert {link[1:] for link in links if link[0] == "#"} <= {attributes.get("id") for _, attributes in tags}
    assert [path.name for path in board.parent.iterdir()] == ["board"]


def test_a_variant_gets_two_plots_and_a_sweep_one(board):
    names = ["i-site-errors", "i-site-map", "ristrack-errors", "ristrack-map", "sweep-0-noise-snr-db"]
    assert sorted(path.stem for path in (board / "plots").iterdir()) == sorted(names * 2)
    for name in names:
        assert np.asarray(Image.open(board / "plots" / f"{name}.png").convert("L")).std() > 10
        pdf = (board / "plots" / f"{name}.pdf").read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf


def test_the_csv_has_every_result_and_no_formula(board):
    with (board / "scores.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = [line for line in csv.DictReader(file) if line["table"] == "RISTrack"]
    scores = {line["tracker"]: line["score"] for line in lines}
    assert (len(scores), scores["'=1+1"], scores["a|b_c%"], scores["net@s2"]) == (10, "9", "30", "5")
    assert scores["broken"] == ""
    assert not any(cell[:1] in tuple("=+-@") for line in lines for cell in line.values())


def test_latex_has_no_bare_special_character_in_a_name(board):
    text = (board / "table.tex").read_text("utf-8")
    assert r"4 & a\textbar{}b\_c\% & 30.0 &" in text
    assert r"6 & \$\textbackslash{}x\{ {[}bold]\& & 400 &" in text
    body = re.sub(r"\\[#$%&_{}]", "", text.partition("\n\n")[2])
    assert not set(body) & set("#$%_<>|")
    assert body.count("{") == body.count("}")
    assert {line.count("&") for line in body.partition("against")[0].splitlines()} == {0, 10}


def test_latex_says_what_each_tracker_was_given(board):
    text = (board / "table.tex").read_text("utf-8")
    assert "Reads geometry & Given" in text
    assert re.search(r"net \(3 seeds.* & \? & \\raggedright 100 episodes of RISTrack", text)


def sweep_of_two():
    """`net` has two seeds, one of which fails at 20 dB, and `plain` was not run at 0 dB."""
    results, errors = [], np.linspace(0.5, 1.5, 9)
    for snr in 20, 0, 10:
        on = domain(**{"noise.snr_db": snr})
        results += [
            made_up(f"net@s{seed}", errors * (30 - snr + seed), on, [stage(seed=seed)], target="net")
            for seed in (0, 2)
        ]
        results += [made_up("λ−plain", errors * 25, on, reads_geometry=True)] * (snr > 0)
    results[1] = results[1].resized(9, Problem(kind="error", message="diverged"))
    return risenv.Results(results)


def test_a_sweep_is_one_table_of_trackers_by_values(tmp_path):
    risenv.write_leaderboard(sweep_of_two(), tmp_path, plots=False)
    markdown = MarkdownIt("commonmark").enable("table").render((tmp_path / "README.md").read_text("utf-8"))
    for page in markdown, (tmp_path / "index.html").read_text("utf-8"):
        rows = Page(page).rows
        start = rows.index(["Tracker", "0", "10", "20", "Reads geometry", "Given"])
        assert [row[:5] for row in rows[start + 1 : start + 3]] == [
            ["net (2 seeds)", "31.0", "21.0", "–", "?"],
            ["λ−plain", "", "25.0", "25.0", "yes"],
        ]
    text = (tmp_path / "table.tex").read_text("utf-8")
    assert text.count(r"\begin{table*}") == 1
    assert re.findall(r"\\textbf{(.*?)}", text) == ["31.0", "21.0", "25.0"]
    assert "SNR (dB)" in text
    assert "net: at 20: failed: diverged" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles_and_fits_the_page(board, tmp_path, packages):
    risenv.write_leaderboard(sweep_of_two(), tmp_path, plots=False)
    shutil.copy(board / "table.tex", tmp_path / "awkward.tex")
    body = r"\begin{document}\input{table}\input{awkward}\end{document}"
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\usepackage{{{packages}}}{body}")
    done = subprocess.run(["pdflatex", "paper"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-1000:]
    assert "graphicx" not in packages or b"Overfull" not in done.stdout


def test_families_with_pilots_lead_and_no_order_is_read_from_a_name():
    def on(name, task="tracking", **band):
        result = made_up("a", np.ones(2), domain(name)).resized(3)
        return replace(result, task=task, configuration={"bands": {"mmwave": band}})

    expected = [
        on("zoo.toml", pilots={"count": 8}),
        on("RISTrack"),
        on("RISTrack-Noisy"),
        on("lab.toml"),
        on("RISLab.toml", receiver={"kind": "dma"}),
        on("RISBeam", "steering"),
    ]
    board = Board.of(risenv.Results(expected[::-1]), "")
    assert [section.table.first for section in board.sections] == expected


def write(name, folder, **options):
    risenv.write_leaderboard(risenv.Results([made_up("a", np.ones(2), domain(name))]), folder, **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["index.html", "README.md", "table.tex", "scores.csv"])
def test_a_users_file_is_never_replaced_even_in_an_earlier_leaderboard(tmp_path, name):
    write("One", tmp_path, plots=False)
    (tmp_path / name).write_text("# mine")
    before = contents(tmp_path)
    with pytest.raises(risenv.RisenvError, match=f"{name} exists and is not part of a leaderboard"):
        write("Two", tmp_path, plots=False, overwrite=True)
    assert contents(tmp_path) == before


def test_a_leaderboard_replaces_its_own_plots_and_a_users_only_when_asked(tmp_path, monkeypatch):
    monkeypatch.setattr("risenv.leaderboard.pictures._plots", lambda _: [("map", Figure((1, 1)).gca(), "")])
    (tmp_path / "plots").mkdir()
    for name in "one-map.png", "mine.png":
        Image.new("L", (1, 1)).save(tmp_path / "plots" / name)
    with pytest.raises(risenv.RisenvError, match=r"one-map\.png exists.*--overwrite"):
        write("One", tmp_path)
    write("One", tmp_path, overwrite=True)
    (tmp_path / "index.html").unlink()
    write("One", tmp_path)
    write("Two", tmp_path, plots=False)
    assert [path.name for path in (tmp_path / "plots").iterdir()] == ["mine.png"]
    assert "## Two" in (tmp_path / "README.md").read_text("utf-8")


def test_a_full_disk_names_the_file_and_leaves_the_earlier_leaderboard_whole(tmp_path, monkeypatch):
    write("One", tmp_path, plots=False)
    before, write_bytes = contents(tmp_path), Path.write_bytes

    def until_full(path, content):
        if path.name == "table.tex":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", until_full)
    with pytest.raises(OSError, match="No space") as error:
        write("Two", tmp_path, plots=False)
    assert (error.value.filename, contents(tmp_path)) == (str(tmp_path / "table.tex"), before)


@pytest.mark.parametrize(
    ("value", "text"),
    [(17.49, "17.5"), (0.09996, "0.100"), (1234.5, "1234"), (0, "0"), (-0.5, "-0.500"), (np.nan, "–")],
)
def test_figures_have_three_significant_digits(value, text):
    assert number(value) == text
