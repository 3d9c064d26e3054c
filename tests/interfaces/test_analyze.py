import csv
import json
import os
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from platewise.cli import app
from platewise.parallel import in_order
from tests.interfaces.canned import Stub, http_server
from tests.interfaces.scenes import plate, saved

PHOTO = saved(plate((64, 48)))


@pytest.fixture
def stub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stub = Stub()
    with http_server(stub) as url:
        stub.analyze = lambda *args: CliRunner().invoke(app, ["analyze", "--url", url, *args])
        yield stub


def write(*names, content=PHOTO):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def rows(file="out.csv"):
    with Path(file).open(encoding="utf-8", newline="", errors="surrogateescape") as stream:
        return list(csv.DictReader(stream))


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_table_gives_totals_ranges_ingredients_and_the_basis(stub):
    write("a.jpg")
    text = " ".join(stub.analyze("a.jpg").stdout.split())
    assert "fried rice (80%) or risotto (10%)" in text
    assert "Calories 400 kcal 200 to 600" in text
    assert "Egg, whole, fried 200 kcal 100 g" in text
    assert "usual portions" in text
    assert "weight that you gave" in stub.analyze("a.jpg", "--weight", "50").stdout


def test_a_name_is_neither_markup_nor_an_escape_sequence(stub):
    write("[bold]a.jpg")
    text = stub.analyze("[bold]a.jpg", "--ingredients", "test:5").stdout
    assert "[bold]a.jpg" in text
    assert "=cmd|[red]\ufffd[2J" in text


def test_a_photo_that_is_not_food_has_no_figures(stub):
    write("night.png", content=saved(Image.new("RGB", (8, 8)), "PNG"))
    result = stub.analyze("night.png", "--overlay", "pictures")
    assert result.exit_code == 0
    assert "does not look like food" in result.stdout
    assert "kcal" not in result.stdout


def test_json_keeps_the_order_and_a_bad_file_fails_alone(stub):
    write("b.jpg", "a.jpg")
    write("bad.jpg", content=b"text")
    result = stub.analyze("b.jpg", "bad.jpg", "gone.jpg", "a.jpg", "--json")
    assert result.exit_code == 1
    assert [(line["path"], "error" in line) for line in lines(result)] == [
        ("b.jpg", False),
        ("bad.jpg", True),
        ("gone.jpg", True),
        ("a.jpg", False),
    ]


def test_a_folder_gives_its_photos_whatever_their_names(stub):
    write("day/z.JPG", "day/lunch/no-suffix", "day/.thumbs/a.jpg", "day/._z.JPG")
    write("day/notes.txt", "day/broken.heic", content=b"text")
    Path("day/lunch/loop").symlink_to("..")
    paths = [line["path"] for line in lines(stub.analyze("day", "--json"))]
    assert paths == ["day/broken.heic", "day/z.JPG", "day/lunch/no-suffix"]


def test_a_list_gives_each_photo_its_own_inputs(stub):
    write("day/a.jpg", "day/b.jpg", "day/c.jpg")
    Path("day/list.csv").write_text(
        "Photo;Caption;Ingredients;Weight (g);mass_g\n"
        "a.jpg;soup;test:1, test:3;87,5;1\nb.jpg;;;;1\n"
    )
    result = stub.analyze("day/list.csv", "day", "--caption", "stew", "--json")
    assert [
        (line["path"], line["dish"][0]["name"], line["nutrition"]["mass_g"]["value"])
        for line in lines(result)
    ] == [("day/a.jpg", "soup", 87.5), ("day/b.jpg", "stew", 200), ("day/c.jpg", "stew", 200)]


def test_the_csv_has_a_row_for_each_photo_and_no_formula(stub):
    write("=1+1.jpg")
    write("bad.jpg", content=b"")
    result = stub.analyze(".", "--ingredients", "test:5", "--csv", "out.csv")
    good, bad = rows()
    assert (good["path"], good["ingredients"][:5]) == ("'=1+1.jpg", "'=cmd")
    assert [good[f"calories_kcal{end}"] for end in ("", "_low", "_high")] == ["200", "100", "300"]
    assert (bad["path"], bad["calories_kcal"]) == ("bad.jpg", "")
    assert "is empty" in bad["error"]
    assert "1 answered, 1 failed" in result.stderr


@pytest.mark.parametrize("cut", [1, 2, 3, 20, 150])
def test_a_run_cut_at_any_byte_resumes_to_the_same_file(stub, cut):
    write("=a.jpg", os.fsdecode(b"caf\xe9.jpg"), "d.jpg", "e,\n.jpg")
    stub.analyze(".", "--csv", "out.csv")
    whole = Path("out.csv").read_bytes()
    Path("out.csv").write_bytes(whole[:-cut])
    stub.backend.requests.clear()
    assert stub.analyze(".", "--csv", "out.csv").exit_code == 0
    assert Path("out.csv").read_bytes() == whole
    assert len(stub.backend.requests) == (cut > 2)


def test_a_server_fault_stops_the_run_and_a_rerun_mends_failed_rows(stub):
    write("a.jpg", "c.jpg")
    write("b.jpg", content=b"")
    stub.analyze("a.jpg", "b.jpg", "--csv", "out.csv")
    write("b.jpg")
    stub.faults = ["broken"]
    result = stub.analyze(".", "--csv", "out.csv", "--jobs", "1")
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    stub.analyze(str(Path.cwd()), "--csv", "out.csv")
    assert [(Path(row["path"]).name, row["error"]) for row in rows()] == [
        ("a.jpg", ""),
        ("b.jpg", ""),
        ("c.jpg", ""),
    ]


def test_no_file_is_overwritten_or_mixed_with_other_answers(stub):
    write("a.jpg")
    Path("mine.csv").write_text("my,notes\n")
    assert "Give --csv a new file" in stub.analyze("a.jpg", "--csv", "mine.csv").stderr
    assert Path("mine.csv").read_text() == "my,notes\n"
    stub.analyze("a.jpg", "--csv", "out.csv")
    before = Path("out.csv").read_bytes()
    assert "other options" in stub.analyze("a.jpg", "--weight", "9", "--csv", "out.csv").stderr
    assert Path("out.csv").read_bytes() == before


def test_overlays_keep_equal_names_apart_and_colour_each_food(stub):
    write("day/a/1.png", "day/b/1.png", content=saved(Image.new("RGB", (400, 400), "grey"), "PNG"))
    stub.analyze("day", "--csv", "out.csv")
    for _ in range(2):
        stub.analyze("day", "--overlay", "day/pictures", "--csv", "out.csv")
    assert len(rows()) == 2
    assert Path("day/pictures/b/1.png.overlay.jpg").exists()
    with Image.open("day/pictures/a/1.png.overlay.jpg") as picture:
        rice, egg, table = (picture.getpixel(at) for at in [(100, 100), (300, 100), (200, 300)])
    assert rice[2] > rice[0] + 50
    assert egg[0] > egg[1] + 50
    assert table == pytest.approx((128, 128, 128), abs=3)


def test_work_is_taken_only_a_little_ahead_of_the_reader():
    items = iter(range(10_000))
    results = in_order(lambda item: -item, items, threads=2)
    assert [next(results) for _ in range(3)] == [0, -1, -2]
    assert next(items) <= 11
