import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open

from platewise.contract import MAX_INGREDIENTS
from platewise.errors import InputError
from platewise.foods import FoodTable
from platewise.ingredients import Matcher
from platewise.training.registry import shipped

with safe_open(shipped("analyze"), "np") as file:
    TABLE = FoodTable.from_rows(json.loads(file.metadata()["platewise"])["vocabulary"]["foods"])
MATCHER = Matcher(TABLE.ids, TABLE.names)
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def read(text):
    return [(TABLE.names[item.row], item.mass_g) for item in MATCHER.parse(text)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Eggs, white rice, brocoli", ["eggs", "white rice", "broccoli"]),
        ("egg;  RICE \n tomato,,", ["eggs", "rice", "tomatoes"]),
        ("2 eggs and toast", ["eggs", "toast"]),
        ("macaroni and cheese", ["macaroni and cheese"]),
        ("chopped jalapeño", ["jalapenos"]),
        ("baklava, brocolli, strawberry", ["baklava", "broccoli", "strawberries"]),
        ("nutrition5k:26,fndds:63101000", ["white rice", "raw apple"]),
        ("egg, eggs", ["eggs"]),
    ],
)
def test_ordinary_words_find_their_foods(text, names):
    assert [name for name, _ in read(text)] == names


@pytest.mark.parametrize(
    "text",
    ["rice 150 g", "150g rice", "150 grams of rice", "Rice (150 g)", "rice: 0,15 kg", "rice150g",
     "rice 100 g, rice 50 g", "rice 150.0\N{NO-BREAK SPACE}G"],
)  # fmt: skip
def test_grams_are_read_however_they_are_written(text):
    assert read(text) == [("rice", pytest.approx(150))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rice, brokkkkolli", "nearest names are: .*broccoli"),
        ("rice 150", "one weight in g"),
        ("rice, 150 g", "one weight in g"),
        ("rice 1 500 g", "one weight in g"),
        ("1/2 lb beef", "one weight in g"),
        ("rice 1,500 g", "thousands or a decimal"),
        ("rice 0 g", "above 0"),
        ("rice -5 g", "above 0"),
        ("rice 100 g, rice", "with grams and without"),
        ("egg," * (MAX_INGREDIENTS + 1), "at most"),
    ],
)
def test_what_cannot_be_read_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        MATCHER.parse(text)


@seeded
@given(st.lists(st.integers(0, len(TABLE.ids) - 1), min_size=1, max_size=8, unique=True))
def test_ids_from_a_report_can_be_sent_back(rows):
    listed = MATCHER.parse(", ".join(f"{TABLE.ids[row]} {row + 1} g" for row in rows))
    assert [(item.row, item.mass_g) for item in listed] == [(row, row + 1) for row in rows]


def test_every_name_in_the_table_can_be_sent_back():
    renamed = {name: read(name) for name in TABLE.names}
    assert [name for name, found in renamed.items() if len(found) != 1] == []


@seeded
@given(st.text() | st.text("rice egg,;.:0159 gkg()-"))
def test_any_text_gives_distinct_foods_or_an_input_error(text):
    try:
        listed = MATCHER.parse(text)
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert len({item.row for item in listed}) == len(listed)
        assert all(item.mass_g is None or item.mass_g > 0 for item in listed)
