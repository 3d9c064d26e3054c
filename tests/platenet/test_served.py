"""What users are promised of the shipped weights, on real photos that no figure is reported on."""

import csv
import io

import pytest
from PIL import Image
from typer.testing import CliRunner

from platewise import Client, InputError
from platewise.cli import app
from platewise.export.repository import ensure
from platewise.handlers.runner import Ensemble
from platewise.query import Query, ask
from platewise.training.datasets import ecustfd, menu_match, nutrition5k


@pytest.fixture(scope="module")
def client(server):
    with Client(server.grpc_url) as client:
        yield client


def calibrate(*arguments):
    return CliRunner().invoke(app, ["calibrate", *map(str, arguments)], catch_exceptions=False)


def write_sheet(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def test_one_apple_is_one_apple(data, client):
    apple = ecustfd.read(data, "train")[0]
    report = client.analyze(apple.photo)
    (item,) = report["ingredients"]
    assert "apple" in item["name"]
    assert item["mass_g"] == pytest.approx(apple.totals["mass_g"], rel=0.25)
    assert item["fibre_g"] > 2


def test_soup_and_bread_are_two_foods(data, client):
    meal = next(m for m in menu_match.read(data, "train") if m.ingredients[0] == "corn_bread")
    names = " ".join(item["name"] for item in client.analyze(meal.photo)["ingredients"])
    assert "bread" in names
    assert "soup" in names


def test_a_caption_settles_a_dish_that_the_photo_cannot(data, client):
    meal = next(m for m in menu_match.read(data, "train") if "lobster_bisque_soup" in m.ingredients)
    for dish in ("lobster bisque", "clam chowder"):
        assert client.analyze(meal.photo, caption=f"My {dish}!")["dish"][0]["name"] == dish


def test_a_blank_wall_is_not_food(client):
    Image.new("RGB", (400, 300), "lightgrey").save(wall := io.BytesIO(), "PNG")
    report = client.analyze(wall.getvalue())
    assert (report["is_food"], report["nutrition"]) == (False, None)


def test_a_listed_weight_gives_the_food_tables_figures(client):
    Image.new("RGB", (64, 64), "white").save(photo := io.BytesIO(), "PNG")
    report = client.analyze(photo.getvalue(), ingredients="White rice 200 g, brocoli", weight_g=300)
    found = {item["name"]: item["mass_g"] for item in report["ingredients"]}
    assert found == {"white rice": 200, "broccoli": 100}
    assert report["ingredients"][0]["calories_kcal"] == 260


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"camera": "kitchen"}, "This server has: nutrition5k-overhead, nutrition5k-side"),
        ({"ingredients": "rice, zzqx"}, "No food is called 'zzqx'"),
        ({"depth": b"x"}, "units and focal length"),
    ],
)
def test_a_bad_option_is_refused_before_the_photo_is_read(client, options, cause):
    with pytest.raises(InputError, match=cause):
        client.analyze(b"not a photo", **options)


def test_real_depth_maps_give_the_density_of_food(data, client):
    plates = [plate for plate in nutrition5k.read(data, "train", "overhead") if plate.depth]
    assert len(plates) == 7
    for plate in plates:
        report = client.analyze(plate.photo, camera=plate.camera, depth=plate.depth)
        least, most = (0.05, 0.2) if plate.ingredients == ("mixed greens",) else (0.35, 1.1)
        assert least < plate.totals["mass_g"] / report["volume_ml"] < most


def test_one_server_holds_a_calibrated_camera_and_a_menu(data, repository, tmp_path):
    # Claiming twice the true weight makes this a camera that the model has never seen.
    *plates, new = nutrition5k.read(data, "train", "overhead")[::15][:13]
    rows = [("photo", "mass_g"), *((p.photo, 2 * p.totals["mass_g"]) for p in plates)]
    ward, cafe = tmp_path / "ward.json", tmp_path / "cafe.json"
    sheet = write_sheet(tmp_path / "plates.csv", rows)
    assert "calibrated" in calibrate("--camera", "ward", "--plates", sheet, "--out", ward).stdout
    calibrate("--camera", "cafe", "--menu", data / "menu_match/items_info.txt", "--out", cafe)

    ensemble = Ensemble(ensure(profiles=[ward, cafe], out=tmp_path / "repository"))
    weighed = ask(ensemble, Query(new.photo.read_bytes(), camera="ward"))
    assert weighed["basis"] == "known_camera"
    assert weighed["nutrition"]["mass_g"]["value"] == pytest.approx(2 * new.totals["mass_g"], 0.3)

    pizza = next(m for m in menu_match.read(data, "train") if m.ingredients == ("pepperoni_pizza",))
    ordered = ask(ensemble, Query(pizza.photo.read_bytes(), camera="cafe"))
    assert ordered["ingredients"][0]["id"] == "menu:pepperoni-pizza"
    assert (ordered["basis"], list(ordered["nutrition"])) == ("menu", ["calories_kcal"])


@pytest.mark.parametrize(
    ("option", "rows", "cause"),
    [
        ("--plates", [("photo", "mass_g"), ("a.jpg", 100)], "Weigh 10 or more"),
        ("--plates", [("photo", "mass_g"), ("a.jpg", 0)], "row 2, column 'mass_g'"),
        ("--menu", [("name", "kcal"), ("Soup", 90), ("soup", 120)], "already on row 2"),
        ("--menu", [("name", "kcal"), ("Soup", -90)], "row 2, column 'kcal'"),
    ],
)
def test_a_faulty_sheet_names_its_fault(tmp_path, option, rows, cause):
    sheet = write_sheet(tmp_path / "sheet.csv", rows)
    result = calibrate("--camera", "x", option, sheet, "--out", tmp_path / "x.json")
    assert result.exit_code == 1
    assert cause in result.stderr


def test_calibrate_never_overwrites_the_sheet(tmp_path):
    sheet = write_sheet(tmp_path / "menu.csv", [("name", "kcal"), ("Soup", 90)])
    assert calibrate("--camera", "x", "--menu", sheet, "--out", sheet).exit_code == 1
    assert "Soup" in sheet.read_text()
