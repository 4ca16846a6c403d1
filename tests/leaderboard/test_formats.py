import csv
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

import risenv
from risenv.evaluation.results.cells import number
from tests.evaluation.support import AWKWARD_NAMES, domain, made_up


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
    assert sorted(path.stem for path in (board / "plots").iterdir()) == names
    for path in (board / "plots").iterdir():
        assert np.asarray(Image.open(path).convert("L")).std() > 10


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
    body = re.sub(r"\\[#$%&_{}]", "", text.partition("\n")[2])
    assert not set(body) & set("#$%_<>|")
    assert body.count("{") == body.count("}")
    assert {line.count("&") for line in body.splitlines()} == {0, 8}


def test_a_leaderboard_replaces_an_earlier_one_but_not_a_users_files(tmp_path):
    first, second = (risenv.Results([made_up("a", np.ones(2), domain(name))]) for name in ("One", "Two"))
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(risenv.RisenvError, match=r"README\.md exists"):
        risenv.write_leaderboard(first, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["README.md"]
    risenv.write_leaderboard(first, tmp_path, overwrite=True)
    (tmp_path / "plots" / "mine.png").touch()
    risenv.write_leaderboard(second, tmp_path, plots=False)
    assert [path.name for path in (tmp_path / "plots").iterdir()] == ["mine.png"]
    assert "## Two" in (tmp_path / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("value", "text"),
    [(17.49, "17.5"), (0.09996, "0.100"), (1234.5, "1234"), (0, "0"), (-0.5, "-0.500"), (np.nan, "–")],
)
def test_figures_have_three_significant_digits(value, text):
    assert number(value) == text
