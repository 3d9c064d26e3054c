import pytest

from platewise.errors import InputError
from platewise.training.recipe import read_recipe, shipped_recipes


@pytest.mark.parametrize("name", shipped_recipes())
def test_every_shipped_recipe_is_valid(name):
    assert read_recipe(name).model in (name.split("/")[0], "tfidf_voting")


def test_a_recipe_changes_only_what_it_names(tmp_path):
    mine = tmp_path / "mine.toml"
    mine.write_text('\ufeffextends = "rdinet/paper"\r\n[training]\r\nepochs = 3\r\n')
    recipe = read_recipe(mine, ["backbone.levels=[6, 11]", "backbone.tuning=lora"])
    assert (recipe.training.epochs, recipe.training.learning_rate) == (3, 1e-5)
    assert (recipe.backbone.levels, recipe.backbone.tuning) == ((6, 11), "lora")


@pytest.mark.parametrize(
    ("override", "problem"),
    [
        ("training.epocs=3", "training.epocs: Extra inputs"),
        ("training.epochs=0", "training.epochs: Input should be greater than 0"),
        ("training.learning_rate=nan", "finite"),
        ("heads.modalities=['ingredients']", "needs rgb or depth"),
        ("model=resnet", "no model 'resnet'"),
        ("epochs", "key=value"),
    ],
)
def test_a_wrong_setting_is_named(override, problem):
    with pytest.raises(InputError, match=problem):
        read_recipe("rdinet/paper", [override])


def test_a_recipe_cannot_extend_itself(tmp_path):
    (tmp_path / "loop.toml").write_text('extends = "loop.toml"')
    with pytest.raises(InputError, match="extends itself"):
        read_recipe(tmp_path / "loop.toml")
