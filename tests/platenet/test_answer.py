"""The arithmetic from a sight to a report, on a kitchen of three foods."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from platewise.analysis.answer import answer
from platewise.analysis.menu import MenuReader
from platewise.analysis.order import Kitchen, Order
from platewise.analysis.plating import with_second_opinion
from platewise.analysis.ranges import Spread
from platewise.analysis.settings import Settings
from platewise.analysis.sight import Sight
from platewise.calibration.camera import fit_camera
from platewise.calibration.menu import with_examples
from platewise.contract import NUTRIENTS
from platewise.errors import InputError, PlatewiseError
from platewise.foods import FoodTable
from platewise.ingredients import Listed
from platewise.profile import Camera, Menu, MenuItem, Profile

RICE, EGG, APPLE = range(3)
TABLE = FoodTable.from_rows(
    [
        ["a:rice", "rice", 4002, 160, 1.3, 1, 0.0, 0.28, 0.03, None, None, None, None],
        ["a:egg", "egg", 2502, 50, 1.5, 1, 0.1, 0.01, 0.13, None, None, None, None],
        ["b:apple", "apple", 6002, 200, 0.6, 1, 0.0, 0.15, 0.0, 0.02, 0.12, 0.0, 0.0],
    ]
)
SPREADS = {name: Spread(low=0.5, high=2, slack=10) for name in NUTRIENTS}
CAMERA = Camera(scale=2, foods="nutrition5k", spreads=SPREADS)
MENU = Menu(
    backbone="tiny",
    items=[
        MenuItem(name="Risotto", serving={"calories_kcal": 500, "fat_g": 20}, embedding=[1, 0]),
        MenuItem(name="Omelette", serving={"calories_kcal": 300}, embedding=[0, 1]),
    ],
)
SETTINGS = Settings(
    backbone="tiny",
    pixels=32,
    width=2,
    dishes=["fried rice", "omelette"],
    trained=[RICE, EGG],
    spreads={
        f"{foods}, {amount}": SPREADS
        for foods in ("listed", "fndds", "nutrition5k")
        for amount in ("weighed", "free hand")
    }
    | {"unfamiliar, free hand": dict.fromkeys(NUTRIENTS, Spread(low=0.25, high=4, slack=10))},
    restaurant_helping=1.5,
)
KITCHEN = Kitchen(
    SETTINGS,
    TABLE,
    {"ward": Profile(name="ward", camera=CAMERA), "cafe": Profile(name="cafe", menu=MENU)},
)


def sight(
    rice_g=50.0,
    egg_g=25.0,
    foodness=1.0,
    likely=(RICE, EGG),
    regions=((1, 0), (0, 1)),
    familiarity=1.0,
):
    """Rice in the first of four patches, and egg in the last."""
    grams = np.array([[rice_g, 0], [0, 0], [0, 0], [0, egg_g]])
    return Sight(
        grams=grams,
        listed_grams=np.pad(grams, ((0, 0), (0, 1))),
        free_scale=np.array([1.5]),
        familiarity=np.array([familiarity]),
        regions=np.array([[1, 0.5, 0.5, 0], [0, 0.5, 0.5, 1]]),
        embeddings=np.array([[0.7, 0.7], *regions]),
        likely=np.array(likely)[:, None],
        likelihood=np.ones((2, 1)),
        listed_likelihood=np.full((2, 3), 1 / 3),
        dishes=np.array([0.2, 0.8]),
        foodness=np.array([foodness]),
    )


def ask(seen=None, **order):
    return answer(KITCHEN, seen or sight(), Order(**order), None, "7")


def grams(result):
    return {item["name"]: item["mass_g"] for item in result.report["ingredients"]}


def test_a_known_camera_scales_the_grams_and_the_table_gives_the_totals():
    result = ask(camera="ward")
    assert grams(result) == {"rice": 100, "egg": 50}
    assert result.report["nutrition"]["calories_kcal"] == {"value": 205, "low": 97.5, "high": 420}
    assert result.report["basis"] == "known_camera"
    assert result.report["dish"][0] == {"name": "omelette", "probability": 0.8}
    assert result.heatmap[0] == pytest.approx(np.array([[130, 0], [0, 75]]), abs=1e-3)
    assert result.food_map.tolist() == [[0, -1], [-1, 1]]


def test_joining_two_regions_into_one_food_leaves_the_totals_alone(monkeypatch):
    seen = sight(likely=(APPLE, EGG), familiarity=0.0)
    apart = ask(seen)
    monkeypatch.setattr("platewise.analysis.plating.SAME_FOOD", 0)
    joined = ask(seen)
    assert (len(grams(apart)), len(grams(joined))) == (2, 1)
    assert joined.nutrition == pytest.approx(apart.nutrition)


def test_a_doubtful_name_leans_toward_the_food_as_rich_as_the_weighing_head_finds_it():
    def chance_of_rice(named, familiarity):
        seen = replace(
            sight(familiarity=familiarity),
            likely=np.array([[APPLE, RICE]] * 2),
            likelihood=np.array([[1 - named, named]] * 2),
        )
        return with_second_opinion(seen, TABLE, KITCHEN.trained).likelihood[0, 1]

    assert 0.7 < chance_of_rice(0.5, 1.0) < 0.8
    assert 0.55 < chance_of_rice(0.5, 0.0) < 0.6
    assert chance_of_rice(0.001, 1.0) < 0.03


def test_an_unfamiliar_photo_leans_toward_the_usual_portion_with_a_wider_range():
    apple = {"rice_g": 50.0, "egg_g": 50.0, "likely": (APPLE, APPLE)}
    familiar, strange = (ask(sight(**apple, familiarity=level)) for level in (1.0, 0.0))
    assert grams(familiar) == {"apple": round(150**0.9 * 200**0.1, 1)}
    assert grams(strange) == {"apple": round(150**0.6 * 200**0.4, 1)}
    assert strange.report["basis"] == "typical_portion"
    assert strange.report["nutrition"]["mass_g"]["high"] == pytest.approx(703, abs=1)
    assert familiar.report["nutrition"]["mass_g"]["high"] == pytest.approx(319, abs=1)


def test_an_unfamiliar_meal_is_a_restaurants_helping():
    seen = sight(160 / 3, 160 / 3, likely=(RICE, RICE), familiarity=0.0)
    assert grams(ask(seen)) == {"rice": 1.5 * 160}


@pytest.mark.parametrize(
    ("food", "familiarity", "factor"), [(RICE, 0.0, 2**0.7), (RICE, 1.0, 1), (APPLE, 0.0, 1)]
)
def test_only_an_unfamiliar_meal_leans_toward_the_helping_that_it_looks_like(
    food, familiarity, factor
):
    seen = sight(likely=(food, food), familiarity=familiarity)
    calories, mass = ask(seen).nutrition[:2].tolist()
    # Twice as much, once the slack is added.
    double = {"mass_g": 2 * mass + 1, "calories_kcal": 2 * calories + 50}
    helpings = [
        MenuItem(name="risotto", serving=double, embedding=[0.7, 0.7]),
        MenuItem(name="canapé", serving={"mass_g": 9, "calories_kcal": 20}, embedding=[1, -1]),
    ]
    kitchen = Kitchen(SETTINGS.model_copy(update={"helpings": helpings}), TABLE, {})
    assert answer(kitchen, seen, Order(), None, "7").nutrition[1] == pytest.approx(factor * mass)


def test_a_weight_fixes_the_mass_and_an_items_grams_fix_that_item():
    result = ask(weight_g=300, listed=(Listed(RICE, None), Listed(EGG, 120)))
    assert grams(result) == {"rice": 180, "egg": 120}
    assert result.report["nutrition"]["mass_g"] == {"value": 300, "low": 300, "high": 300}
    assert result.report["basis"] == "given_weight"


@pytest.mark.parametrize("rice_g", [None, 10])
def test_grams_that_contradict_the_weight_are_refused(rice_g):
    with pytest.raises(InputError, match="does not fit the weight of 100 g"):
        ask(weight_g=100, listed=(Listed(RICE, rice_g), Listed(EGG, 120)))


@pytest.mark.parametrize("weight_g", [0, -3, float("nan"), float("inf"), 1e6])
def test_an_impossible_weight_is_refused(weight_g):
    with pytest.raises(InputError, match="above 0"):
        Order(weight_g=weight_g)


def test_regions_of_one_food_are_one_ingredient_with_the_extra_nutrients():
    result = ask(sight(likely=(APPLE, APPLE)), weight_g=200)
    assert grams(result) == {"apple": 200}
    assert result.report["nutrition"]["fibre_g"] == {"value": 4}


def test_a_total_is_left_out_if_any_food_lacks_it():
    assert "fibre_g" not in ask(sight(likely=(APPLE, EGG))).report["nutrition"]


def test_a_menu_gives_whole_servings_and_only_the_nutrients_that_it_has():
    both, risotto = ask(camera="cafe"), ask(sight(regions=((1, 0), (1, 0))), camera="cafe")
    assert both.report["nutrition"] == {"calories_kcal": {"value": 800}}
    assert risotto.report["nutrition"] == {"calories_kcal": {"value": 500}, "fat_g": {"value": 20}}
    assert risotto.report["basis"] == "menu"
    assert np.isnan(both.nutrition[1:]).all()
    with pytest.raises(InputError, match="gives no grams for 'Risotto'"):
        ask(camera="cafe", weight_g=300)


def test_parts_that_may_be_one_item_or_two_count_for_something_between():
    in_doubt = sight(25, 25, regions=((0.51, 0.49), (0.49, 0.51)))
    assert 400 < ask(in_doubt, camera="cafe").nutrition[0] < 800


def test_a_menu_for_another_backbone_is_not_served():
    other = Profile(name="cafe", menu=MENU.model_copy(update={"backbone": "other"}))
    with pytest.raises(PlatewiseError, match="calibrate"):
        Kitchen(SETTINGS, TABLE, {"cafe": other})


def test_what_is_not_food_has_no_nutrition_unless_its_ingredients_are_listed():
    result = ask(sight(foodness=-1))
    assert (result.report["is_food"], result.report["nutrition"]) == (False, None)
    assert np.isnan(result.nutrition).all()
    assert grams(ask(sight(foodness=-1), listed=(Listed(RICE, 80),))) == {"rice": 80}


def test_calibration_finds_a_cameras_scale_despite_a_misweighed_plate():
    sights = [sight(10.0 * n, 5.0 * n) for n in range(1, 13)]
    truths = np.full((12, 5), np.nan)
    truths[:, 1] = 3 * 15.0 * np.arange(1, 13)
    truths[0, 1] = 450
    fit = fit_camera(KITCHEN, sights, truths)
    assert fit.camera.scale == pytest.approx(3, rel=1e-4)
    assert fit.after["mass_g"] == pytest.approx(100 * 405 / truths[:, 1].sum(), rel=1e-3)
    assert fit.camera.spreads.keys() == set(NUTRIENTS)


def test_example_photos_teach_a_menu_what_its_names_get_wrong():
    looks_like_omelette = sight(regions=((0.69, 0.72), (0.69, 0.72)))
    assert MenuReader(MENU).servings(looks_like_omelette)[0].rows[0] == 1
    plain_omelette = sight(regions=((0, 1), (0, 1)))
    taught, _, _ = with_examples(MENU, [looks_like_omelette, plain_omelette], np.eye(2))
    found = [
        MenuReader(taught).servings(s)[0].rows[0] for s in (looks_like_omelette, plain_omelette)
    ]
    assert found == [0, 1]


def test_intervals_cover_nine_new_cases_in_ten():
    chance, covered = np.random.default_rng(0), []
    for _ in range(400):
        estimates = chance.uniform(50, 800, 41)
        truths = estimates * chance.lognormal(0, 0.3, 41)
        low, high = Spread.fit(estimates[1:], truths[1:]).bounds(estimates[0])
        covered.append(low <= truths[0] <= high)
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.floats(0, 2000),
    st.floats(0, 2000),
    st.sampled_from(["", "ward"]),
    st.none() | st.floats(1, 5000),
    st.lists(st.sampled_from([RICE, EGG, APPLE]), unique=True),
)
def test_the_totals_ingredients_and_heatmaps_always_agree(rice_g, egg_g, camera, weight_g, rows):
    listed = tuple(Listed(row, None) for row in rows)
    result = ask(sight(rice_g, egg_g), camera=camera, weight_g=weight_g, listed=listed)
    report = json.loads(json.dumps(result.report, allow_nan=False))
    for name, served, heatmap in zip(NUTRIENTS, result.nutrition, result.heatmap, strict=True):
        total = report["nutrition"][name]
        assert 0 <= total["low"] <= total["value"] <= total["high"]
        parts = sum(item[name] for item in report["ingredients"])
        assert [parts, served, heatmap.sum()] == pytest.approx([total["value"]] * 3, abs=0.21)
    if weight_g:
        assert result.nutrition[1] == pytest.approx(weight_g)
