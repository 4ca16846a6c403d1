"""Path lists, as the tracer writes them and as people save them."""

import re

import numpy as np
import pytest

import risenv
from risenv.propagation.readers import check_carriers, load_scene
from tests.propagation.readers import scenes
from tests.propagation.readers.scenes import CARRIER, POINTS, STATION, SURFACE, C, assert_same_paths, two_rays

SAVINGS = {
    "clean": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM and no title": lambda text: "\ufeff" + text.removeprefix("Positions (x y z)\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "commas": lambda text: text.replace(" ", ","),
    "commas and spaces": lambda text: text.replace(" ", ", "),
    "spreadsheet padding": lambda text: text.replace(" ", ",").replace("\n", ",,\n") + ",,,\n",
    "decimal commas": lambda text: text.replace(" ", ";").replace(".", ","),
    "quotes": lambda text: re.sub(r"\S+", r'"\g<0>"', text).replace(" ", ","),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "titles and comments": lambda text: "Run 3 of the hall\n" + text.replace("\n", " # checked\n"),
    "quoted decimal commas": lambda text: re.sub(r"(\S+)\.(\S+)", r'"\1,\2"', text).replace(" ", ","),
    "rows commented out": lambda text: "#1 2 3\n#-1 2 3 4 5 6 7\n#####\n#checked\n#x y z\n" + text,
    "notes": lambda text: re.sub(r"(?<=\d)\n", " door 2, at 1.5 m\n", text),
    "notes and decimal commas": lambda text: re.sub(r"(?<=\d)\n", ";v1.2\n", text.replace(".", ",")),
    "capitals": str.upper,
    "typeset minus": lambda text: text.replace("-", "−"),
    "no last newline": str.rstrip,
    "a marker after each user": lambda text: text + "<ue>\n" * ("<ue>" in text),
}


def load(folder, **options):
    return load_scene(folder, carrier=CARRIER, **options)


def edit(file, change):
    file.write_text(change(file.read_text()), "utf-8", newline="")


@pytest.mark.parametrize("saving", SAVINGS)
def test_however_it_was_saved_the_scene_is_the_same(tmp_path, saving):
    for file in scenes.write_path_lists(tmp_path).iterdir():
        edit(file, SAVINGS[saving])
    scene = load(tmp_path)
    surface = scene.surfaces["ris"]
    np.testing.assert_array_equal(
        [*scene.points, scene.base_station, surface.position], [*POINTS, STATION, SURFACE]
    )
    assert_same_paths(scene.direct, two_rays())
    assert_same_paths(surface.incoming, two_rays(POINTS, SURFACE))
    assert_same_paths(surface.outgoing, two_rays(SURFACE[None]))


def test_a_title_gives_the_order_of_the_coordinates(tmp_path):
    scenes.write_path_lists(tmp_path)
    (tmp_path / "AP_pos.txt").write_text("Z (m),X (m),Y (m)\n8,1,-20\n")
    np.testing.assert_array_equal(load(tmp_path).base_station, STATION)


@pytest.mark.parametrize(
    "table",
    [
        'x,y,z,note\n1,-20,8,"mast 2, north"\n',
        'note,x,y,z,more\na,1,-20,8,"two\nlines"\n',
        'x,y,z\n"0,001.0",-20,8\n',
        "x,y,z,room\n1,-20,8,104\n",
        "x,y,z,note\n1,-20,8\n",
        "x,y,z,note\n1,-20,8,#N/A\n",
        ",x,y,z\n0,1,-20,8\n",
        "Name;Z (m);Note;X (m);Y (m)\nAP 1;8,0;v1.5, new;1;-20\n;;;;\n",
        "id x y z note\n7 1 -20 8 on mast 2\n",
        "# id\tx\ty\tz\n# 6\t0\t0\t0\n7\t1\t-20\t8\n",
        "# 1 2 3\n# z x y\n8 1 -20\n",
        "# z is up, x east, y north, surveyed in cm\n1 -20 8\n",
        "Positions x y z\n1 -20 8 # mast\n",
        "Positions x y z\n1 -20 8 mast\n",
        "Positions,x,y,z\n1,-20,8,\n",
    ],
)
def test_other_columns_of_a_position_file_are_left_out(tmp_path, table):
    (scenes.write_path_lists(tmp_path) / "AP_pos.txt").write_text(table)
    np.testing.assert_array_equal(load(tmp_path).base_station, STATION)


ERRORS = ["#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NV", "#¡VALOR!", "#Н/Д", "#YOK", "Err:502", "NA"]


@pytest.mark.parametrize("cell", [*ERRORS, "-1.#IND"])
@pytest.mark.parametrize("columns", [[0], [6], [0, 1], range(7)])
def test_an_error_cell_is_no_comment_or_title(tmp_path, cell, columns):
    file = scenes.write_path_lists(tmp_path) / "Info_BM.txt"
    first, *rest = file.read_text().splitlines()
    row = ",".join(cell if index in columns else value for index, value in enumerate(first.split()))
    for number in 1, 2:
        file.write_text("\n".join([first] * (number - 1) + [row, *rest]), "utf-8")
        with pytest.raises(risenv.RisenvError, match=re.escape(f"BM.txt, line {number}: '{cell.lower()}'")):
            load(tmp_path)


def test_two_carriers_cannot_share_path_lists(tmp_path):
    bands = {"sub6": 5.9e9, "mmwave": CARRIER}
    check_carriers(scenes.write_path_lists(tmp_path), {"a": CARRIER, "b": CARRIER})
    with pytest.raises(risenv.RisenvError, match=r"one carrier.*sub6 at 5\.9 GHz, mmwave at 28 GHz"):
        check_carriers(tmp_path, bands)
    check_carriers(scenes.write_native(tmp_path), bands)


def test_without_a_ris_the_paths_may_have_any_name_and_a_user_none(tmp_path):
    (scenes.write_path_lists(tmp_path, ris=False) / "Info_BM.txt").unlink()
    (tmp_path / "UE_pos.txt").rename(tmp_path / "ue_POS.TXT")
    users = scenes.path_lines(two_rays())
    (tmp_path / "rays.txt").write_text("<ue>\n".join(["", *users[1:]]))
    scene = load(tmp_path)
    assert not scene.surfaces
    assert (scene.direct.gain != 0).sum(1).tolist() == [0] + [2] * 19


def test_several_base_stations_by_marker_or_by_selection(tmp_path):
    scenes.write_path_lists(tmp_path, ris=False)
    scenes.write_positions(tmp_path / "AP_pos.txt", [STATION, SURFACE])
    both = list(zip(*(scenes.path_lines(two_rays(end=end)) for end in (STATION, SURFACE)), strict=True))
    (tmp_path / "Info_BM.txt").write_text("<ue>\n".join("<ap>\n".join(user) for user in both))
    assert_same_paths(load(tmp_path, base_station=1).direct, two_rays(end=SURFACE))

    (tmp_path / "Info_BM.txt").write_text("<ue>\n".join(user[row % 2] for row, user in enumerate(both)))
    with pytest.raises(risenv.RisenvError, match=r"AP_selected\.txt"):
        load(tmp_path, base_station=1)
    (tmp_path / "AP_selected.txt").write_text("AP\n" + "0\n1.000e+00\n" * 10)
    assert_same_paths(load(tmp_path, base_station=1).direct, two_rays(POINTS[1::2], SURFACE))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("Info_RM.txt", None, "No such file"),
        ("UE_pos.txt", lambda text: text.replace("2.0 3.0", "nan 3.0"), "position 16 is"),
        ("UE_pos.txt", lambda text: text.replace("-2.0 0.0", "-2.O 0.0"), "line 2: '-2.o' is not a number"),
        ("UE_pos.txt", lambda text: text + "1 2\n", "line 22: expected 3 numbers, got 2"),
        ("AP_pos.txt", lambda text: "1,000 20 8\n", "line 1: expected 3 numbers, got 4"),
        ("AP_pos.txt", lambda text: "x,y,z,note\n1,5,2,5,8,5\n", "line 2: expected 3 numbers, got 6"),
        ("AP_pos.txt", lambda text: "id,x,y,z\n1,5,,8\n", "line 2: expected 3 numbers, got 2"),
        ("AP_pos.txt", lambda text: "name x y z\na 1 2 3\nAP 2 1 2 3\n", "line 3: 'ap' is not a number"),
        ("AP_pos.txt", lambda text: "x (cm),y (cm),z (cm)\n1,2,3\n", "line 1: .* in metres, not cm"),
        ("AP_pos.txt", lambda text: "1 2 3 ft\n", "line 1: .* in metres, not ft"),
        ("Info_BM.txt", lambda text: text + "#SPILL!,,,,,,\n", "'#spill!' is a missing value"),
        ("AP_pos.txt", lambda text: "", "should hold rows of x, y and z"),
        ("AP_pos.txt", lambda text: text.encode("utf-16-le").decode(), "not UTF-8"),
        ("Info_BM.txt", lambda text: text.rpartition("<ue>")[0], "paths of 19 users"),
        ("Info_BM.txt", lambda text: text.replace("e-08", ""), "delay in seconds is 7"),
        (
            "Info_BR.txt",
            lambda text: "0 1e-7 -80 0 120 0 60\n",
            "elevation in degrees from the horizon is 120",
        ),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, change, cause):
    file = scenes.write_path_lists(tmp_path) / name
    edit(file, change) if change else file.unlink()
    with pytest.raises(risenv.RisenvError, match=cause) as error:
        load(tmp_path)
    assert name in str(error.value)


def test_in_a_real_hall_each_direct_path_leads_to_its_user(shared_data):
    scene = load_scene(shared_data("factory_60ghz"), carrier=60e9)
    surface = scene.surfaces["ris"]
    for paths, end in (scene.direct, scene.base_station), (surface.incoming, surface.position):
        first = np.arange(280), np.where(paths.gain != 0, paths.delay, np.inf).argmin(1)
        length = C * paths.delay[first][:, None]
        np.testing.assert_allclose(end + length * paths.arrival[first], scene.points, atol=1e-3)
        np.testing.assert_allclose(end - length * paths.departure[first], scene.points, atol=1e-3)
