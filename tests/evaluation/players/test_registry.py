import copy
import sys
from pathlib import Path

import numpy as np
import pytest

import risenv
from risenv.evaluation.players import registry
from risenv.evaluation.players.plugins import source_files
from tests.evaluation import toys

pytestmark = pytest.mark.usefixtures("project")

SENSING = ["RISSense", "DMASense", "RISSense-Rician"]
SHIPPING = """
from pathlib import Path
from toys import Mean

class Shipping(Mean):
    @classmethod
    def shipped_weights(cls):
        return {path.stem: path.resolve() for path in Path("shipped").glob("*.npz")}
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("x2track", ("x2track", None)),
        ("x2track@runs/a@2.safetensors", ("x2track", "runs/a@2.safetensors")),
        ("me@lab/mine.py:Mine", ("me@lab/mine.py:Mine", None)),
        (r"C:\lab\mine.py:Mine@C:\lab\w.npz", (r"C:\lab\mine.py:Mine", r"C:\lab\w.npz")),
        ("lab.pytorch:Outer.Inner@w", ("lab.pytorch:Outer.Inner", "w")),
    ],
)
def test_names_split_into_tracker_and_weights(name, parts):
    assert registry.split_name(name) == parts


def test_options_reach_the_constructor():
    assert risenv.make_tracker("toys.py:Fixed", dx=3).dx == 3


def test_two_plug_ins_each_import_the_module_beside_them():
    main = "from toys_model import DX\ndef make(): return DX\n"
    write({"a/mine.py": main, "a/toys_model.py": "DX = 1", "b/mine.py": main, "b/toys_model.py": "DX = 22"})
    assert [risenv.make_tracker(f"{folder}/mine.py:make") for folder in "ab"] == [1, 22]


def test_a_plug_in_may_use_dataclasses_and_a_main_block():
    code = "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\nclass Mine:\n"
    code += "    dx: float = 2\nif __name__ == '__main__':\n    raise SystemExit\n"
    Path("mine.py").write_bytes(code.replace("\n", "\r\n").encode("utf-8-sig"))
    assert risenv.make_tracker("mine.py:Mine").dx == 2


def test_a_plug_ins_sources_are_what_it_imports_from_its_folder():
    write(
        {
            "mine.py": "import numpy\ndef late():\n    from lab import net\n",
            "lab/__init__.py": "",
            "lab/net.py": "from .layers import conv",
            "lab/layers.py": "import mine",
            "lab/unused.py": "",
        }
    )
    assert list(source_files(Path("mine.py"))) == [
        "lab/__init__.py",
        "lab/layers.py",
        "lab/net.py",
        "mine.py",
    ]


@pytest.fixture
def shipping():
    """A learner whose weights for each variant hold that variant's number."""
    write({"shipping.py": SHIPPING, "shipped/README": ""})
    for number, variant in enumerate(["RISTrack", "DMATrack", "RISTrack-MovedRIS", *SENSING]):
        np.savez(f"shipped/{variant}.npz", mean=np.full(3, number))
    return "shipping.py:Shipping"


def test_a_bare_name_loads_the_weights_of_the_sites_family(shipping):
    tracker = copy.copy(risenv.make_tracker(shipping))
    for env, number in [("RISTrack-MovedRIS", 0), ("DMATrack", 1), ("RISTrack", 0)]:
        tracker.reset(risenv.load_site(env))
        assert tracker.estimate()[0] == number
    samples = risenv.evaluate(shipping, ["DMATrack", "RISTrack-MovedRIS"], episodes=1).samples()
    assert samples.groupby("env").online_x.mean().to_dict() == {"DMATrack": 1, "RISTrack-MovedRIS": 0}


def test_weights_for_pilots_go_by_what_fits_and_else_by_the_kind_of_surface(shipping):
    tracker, fewer = risenv.make_tracker(shipping), {"bands.mmwave.pilots.count": 2}
    cases = [
        ("RISSense-Blockage", {}, 3),
        ("DMASense", {}, 4),
        ("RISSense-Rician", {}, 5),
        ("RISSense", fewer, 3),
    ]
    for env, config, number in [
        *cases,
        ("DMASense", fewer, 4),
        ("DMATrack", {"bands.mmwave.subcarriers": 2}, 1),
    ]:
        tracker.reset(risenv.load_site(env, config))
        assert tracker.estimate()[0] == number


def test_a_variant_names_its_shipped_weights(shipping):
    assert risenv.make_tracker(f"{shipping}@ristrack-movedris").mean[0] == 2
    with pytest.raises(risenv.RisenvError, match=r"no weights for RISTrack-Busy\. It has them for"):
        risenv.make_tracker(shipping, weights="RISTrack-Busy")


def test_an_installed_package_adds_trackers_but_replaces_no_built_in(project):
    points = (
        "[risenv.trackers]\nstranger = tests.evaluation.toys:Fixed\ncentre = tests.evaluation.toys:Fixed\n"
    )
    write({"lab-1.dist-info/METADATA": "Name: lab\nVersion: 1\n", "lab-1.dist-info/entry_points.txt": points})
    sys.path.insert(0, str(project))
    registry.registered.cache_clear()
    try:
        assert isinstance(risenv.make_tracker("stranger"), toys.Fixed)
        assert not isinstance(risenv.make_tracker("centre"), toys.Fixed)
    finally:
        registry.registered.cache_clear()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("geometirc", "Did you mean 'geometric'"),
        ("toy.py:Fixed", "no file toy.py. Did you mean 'toys.py'"),
        ("toys.py", "Name the tracker in toys.py"),
        ("toys.py:Fixd", "Did you mean 'Fixed'"),
        ("toys.py:np", "neither a class nor a function"),
        ("toys.py:nth_episode", "missing a required argument: 'index'"),
        ("no_such_module:Mine", "No module named 'no_such_module'"),
        ("broken.py:Mine", "Importing broken.py failed: SyntaxError"),
        ("script.py:Mine", "Importing script.py failed: SystemExit"),
        ("centre@", "names no weights"),
        ("centre@w.npz", "takes no weights"),
        ("toys.py:Mean@absent.npz", "no weights file absent.npz"),
        ("toys.py:Mean@w.npz", "Mean cannot load w.npz"),
    ],
)
def test_a_bad_name_gets_an_error_that_names_the_cause(name, message):
    write({"broken.py": "class Mine(", "script.py": "raise SystemExit(2)", "w.npz": "PK"})
    with pytest.raises(risenv.RisenvError, match=message):
        risenv.make_tracker(name)


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 2, "stages": []}', "newer risenv"), ('{"format": 1, "sta', "damaged")]
)
def test_a_bad_record_of_training_is_refused(text, message):
    risenv.train(toys.Mean, "RISTrack", episodes=1, out="w.npz")
    Path("w.npz.json").write_text(text)
    with pytest.raises(risenv.RisenvError, match=message):
        risenv.make_tracker("toys.py:Mean@w.npz")
