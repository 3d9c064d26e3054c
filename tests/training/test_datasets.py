import av
import numpy as np
import pytest
from PIL import Image

from platewise.errors import InputError
from platewise.training.datasets import catalogue, labelled, nutrition5k, upmc
from platewise.training.datasets.example import Example
from platewise.training.datasets.splits import grouped_split

RICE = "ingr_0000000026,white rice,100,130,0.3,28,2.7"
EGG = "ingr_0000000008,eggs,50,70,5,1,6"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def upstream(tmp_path):
    """Nutrition5k as it is downloaded, with four dishes."""
    folder = tmp_path / "nutrition5k_dataset"
    write(
        folder / "metadata/dish_metadata_cafe1.csv",
        f"dish_1000,130,100,0.3,28,2.7,{RICE}\n"
        f"dish_1040,200,150,5.3,29,8.7,{RICE},{EGG}\n"
        f"dish_5000,130,7975,0.3,28,2.7,{RICE}\n",
    )
    write(folder / "metadata/dish_metadata_cafe2.csv", f"dish_9000,0,150,0,0,0,{RICE},{EGG}\n")
    dishes = ["dish_1000", "dish_1040", "dish_5000", "dish_9000"]
    for listing in ("rgb_train", "depth_train", "depth_test"):
        write(folder / f"dish_ids/splits/{listing}_ids.txt", "\n".join(dishes))
    for dish, reading in zip(dishes, (360, 3600, 3600, 3600), strict=True):
        scan = folder / "imagery/realsense_overhead" / dish
        scan.mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(scan / "rgb.png")
        Image.fromarray(np.full((8, 8), reading, np.uint16)).save(scan / "depth_raw.png")
    return folder


def test_scans_seconds_apart_are_one_plate(upstream):
    groups = [plate.group for plate in nutrition5k.read(upstream, "test", "overhead")]
    assert groups == ["dish_1000", "dish_1000", "dish_5000", "dish_9000"]


def test_an_impossible_label_leaves_training_and_stays_in_the_test(upstream):
    train, test = (nutrition5k.read(upstream.parent, s, "overhead") for s in ("train", "test"))
    assert {plate.id for plate in test} - {plate.id for plate in train} == {"dish_5000"}


def test_the_second_cafe_gets_its_totals_from_its_ingredients(upstream):
    plate = nutrition5k.read(upstream, "test", "overhead")[-1]
    assert list(plate.totals.values()) == pytest.approx([200, 150, 5.3, 29, 8.7])
    assert plate.grams == {"nutrition5k:26": 100, "nutrition5k:8": 50}


def test_a_depth_map_in_millimetres_is_converted(upstream):
    for plate in nutrition5k.read(upstream, "test", "overhead"):
        assert np.unique(Image.open(plate.depth)).tolist() == [3600]


def test_every_fifth_frame_of_a_side_video_is_a_photo(upstream):
    video = upstream / "imagery/side_angles/dish_1000/camera_A.h264"
    video.parent.mkdir(parents=True)
    with av.open(video, "w", format="h264") as container:
        stream = container.add_stream("h264", rate=30, width=64, height=48)
        for number in range(12):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 20 * number, np.uint8))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    greys = [np.mean(Image.open(plate.photo)) for plate in nutrition5k.read(upstream, "train")]
    assert greys == pytest.approx([0, 100, 200], abs=5)


def test_upmc_pairs_each_title_with_its_image(tmp_path):
    write(tmp_path / "texts/train_titles.csv", 'pho_1.jpg,"Pho, Mum&#039;s way",pho\n')
    write(tmp_path / "images/train/pho/pho_1.jpg", "")
    (example,) = upmc.read(tmp_path, "train")
    assert (example.caption, example.photo.name) == ("Pho, Mum's way", "pho_1.jpg")


def test_a_wrong_title_is_never_of_the_photos_dish():
    rows = [Example(dish, dish, dish=dish, caption=dish) for dish in "abc" * 9]
    assert all(row.caption == row.dish for row in upmc.pair_by_dish(rows, rows))
    assert all(row.caption != row.dish for row in upmc.pair_by_dish(rows, rows, wrong=True))


def test_validation_takes_whole_groups():
    examples = [Example(str(row), str(row // 3)) for row in range(150)]
    train, validation = grouped_split(examples, 0.2)
    assert len(validation) == 30
    assert {row // 3 for row in train}.isdisjoint(row // 3 for row in validation)


def test_own_labels_are_read_as_a_spreadsheet_saves_them(tmp_path):
    write(tmp_path / "a.jpg", "")
    write(
        tmp_path / "labels.csv", '\ufeffImage;Weight (g);Ingredients\na.jpg;12,5;"Rice 10 g, egg"'
    )
    (example,) = labelled.read(tmp_path, "train")
    assert (example.totals, example.ingredients) == ({"mass_g": 12.5}, ("rice", "egg"))


@pytest.mark.parametrize(
    ("labels", "problem"),
    [
        ("photo,mass\nb.jpg,1", "row 2, column 'photo': there is no file"),
        ("photo,mass\na.jpg,-1", "row 2, column 'mass': it cannot be negative"),
        ("photo,split\na.jpg,train\na.jpg,test", "row 3.*in both train and test"),
        ("photo,split\na.jpg,tset", "write train or test"),
    ],
)
def test_a_bad_label_is_named_by_row(tmp_path, labels, problem):
    write(tmp_path / "a.jpg", "")
    write(tmp_path / "labels.csv", labels)
    with pytest.raises(InputError, match=problem):
        labelled.read(tmp_path, "train")


def test_a_missing_data_set_is_named(tmp_path):
    with pytest.raises(InputError, match="ECUSTFD is not in"):
        catalogue.read("ecustfd", tmp_path, "train")


@pytest.mark.parametrize("name", ["nutrition5k-side", "ecustfd", "food101", "upmc"])
def test_real_test_splits_share_no_dish_with_training(data, name):
    train, test = (catalogue.read(name, data, split) for split in ("train", "test"))
    assert {example.id for example in train}.isdisjoint(example.id for example in test)
    assert all(example.photo.is_file() for example in test if example.photo)


def test_a_photo_of_two_foods_weighs_both(data):
    examples = catalogue.read("ecustfd", data, "train") + catalogue.read("ecustfd", data, "test")
    mixed = next(example for example in examples if example.group == "mix001")
    assert mixed.totals["mass_g"] == pytest.approx(219 + 197.9)
