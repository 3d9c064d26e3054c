import pytest

from platewise import sheets
from platewise.errors import InputError

COLUMNS = {"name": ("name on menu",), **sheets.PHOTO, **sheets.TOTALS}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        file = tmp_path / "menu.csv"
        file.write_bytes(text.encode(encoding))
        return sheets.read(file, COLUMNS, required=["name"])

    return read


@pytest.mark.parametrize(
    "text",
    [
        "name,mass_g\nCrêpe,1250\nSoup,87.5\n",
        "\ufeffname,mass_g\r\nCrêpe,1250\r\nSoup,87.5",
        "name,mass_g\r----,----\rCrêpe,1250\rSoup,87.5\r",
        "name;mass_g\nCrêpe;1.250\nSoup;87,5\n",
        "sep=;\nname;mass_g\nCrêpe;1\u202f250\nSoup;87,5\n",
        'name,mass_g\nCrêpe,"1,250"\nSoup,87.5\n',
        "NAME\tMass (g)\nCrêpe\t1250 g\nSoup\t87.5g\n",
        "Name on Menu;\t  \tWeight;\t notes\nCrêpe;  \t 1250;\tx\nSoup;\t\t87.5;\t\ty\n",
        "Lunch menu, week 3\n\nname,mass_g,\n,,\nCrêpe,1250,\n\nSoup,87.5,\nTotal,1337.5,\n",
        "Name\nname,mass_g\nCrêpe,1.25E+03\nname,mass_g\nSoup,87.5\n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(read, text):
    rows = [(row.text("name"), row.number("mass_g")) for row in read(text)]
    assert rows == [("Crêpe", 1250), ("Soup", 87.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;mass_g\nPie;1.250\n", "row 2, column 'mass_g': '1.250' could be 1.25 or 1250"),
        ('name,mass_g\nPie,"1,250"\n', "row 2, column 'mass_g': '1,250' could be 1.25 or 1250"),
        ("Menu\nname,Weight\n\nPie,heavy\n", "row 4, column 'Weight': 'heavy' is not a number"),
        ("name,mass_g\nPie,2 kg\n", "'2 kg' is not a number"),
        ("name,mass_g\nPie,1e999\n", "is not a number"),
        ("name,mass_g\nPie,87,5\n", "row 2, column 3: there are more cells than headings"),
        ("name,mass_g\n,5\n", "row 2, column 'name': the cell is empty"),
        ('name,mass_g\n"Pie,5\nSoup,6\n', "row 2, column 1: a quote is not closed"),
        ("name,mass,weight\nPie,1,2\n", "'mass' and 'weight' could both be mass_g"),
        ("name,Weight (oz)\nPie,4\n", "convert it to mass_g"),
        ("Pie,5\n", "needs a header row with the column name"),
        ("", "needs a header row"),
        ("name,mass_g\n", "no rows"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named_with_its_place(read, text, message):
    with pytest.raises(InputError, match=message):
        [row.number("mass_g") for row in read(text)]


def test_another_encoding_gets_advice(read):
    with pytest.raises(InputError, match="Save it as 'CSV UTF-8'"):
        read("name\nCrêpe\n", "cp1252")


def test_blank_cells_and_absent_columns_are_none(read):
    (row,) = read("name,mass_g,fat_g\nPie,N/A\n")
    assert [row.number("mass_g"), row.number("fat_g"), row.path("photo")] == [None] * 3


def test_paths_are_relative_to_the_sheet(read, tmp_path):
    (row,) = read("name,Image\nPie,monday\\pie.jpg\n")
    assert row.path("photo") == tmp_path / "monday/pie.jpg"


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t1", "\r=1", "'x"])
def test_a_cell_is_never_a_formula(cell):
    assert sheets.as_text(cell) == f"'{cell}"
    assert sheets.as_text(f"pie{cell}") == f"pie{cell}"
