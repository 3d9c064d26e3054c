"""The web page, in headless Chromium."""

import ast
import json
import re
import shutil
import subprocess

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from platewise.web import create_app, running
from tests.interfaces.canned import FOODS, Canned
from tests.interfaces.scenes import plate, saved

pytestmark = pytest.mark.extra

PHOTO = saved(plate())
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def backend():
    return Canned()


@pytest.fixture
def page(browser, backend):
    """Fails its test on a script error, a dialog, or a request to another host."""
    app = create_app(backend, FOODS, ["ward"], "http://127.0.0.1:8123")
    with running(app, "127.0.0.1", 0) as url, browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith((url, "data:")) or faults.append(r.url))
        page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        page.goto(url)
        yield page
        assert faults == []


def choose(page, data=PHOTO, name="lunch.jpg"):
    page.set_input_files("#file", {"name": name, "mimeType": "image/jpeg", "buffer": data})


def expect_calories(page, kcal):
    expect(page.locator("#totals .value").first).to_have_text(f"{kcal} kcal")


def enter(page, label, text):
    page.get_by_label(label).fill(text)
    page.keyboard.press("Enter")


def tint(page, x, y):
    return page.evaluate(
        """([x, y]) => { const c = document.getElementById("overlay");
        return [...c.getContext("2d").getImageData(x * c.width, y * c.height, 1, 1).data]; }""",
        [x, y],
    )


def test_a_heic_photo_shows_its_answer_with_each_food_coloured(page):
    choose(page, saved(plate(), "HEIC"), "lunch.heic")
    expect_calories(page, 400)
    expect(page.locator("#summary")).to_contain_text("90% range: 200 to 600 kcal")
    expect(page.locator("#basis")).to_contain_text("usual portions")
    expect(page.locator("#photo")).to_have_js_property("naturalWidth", 640)
    assert tint(page, 0.25, 0.25)[:3] == pytest.approx([0x2F, 0x7D, 0xF6], abs=3)
    assert tint(page, 0.75, 0.25)[:3] == pytest.approx([0xF0, 0x33, 0x8D], abs=3)
    assert tint(page, 0.5, 0.8)[3] == 0

    page.get_by_role("radio", name="Calories").check()
    assert sum(tint(page, 0.5, 0.2)[:3]) > sum(tint(page, 0.5, 0.8)[:3]) + 400


@pytest.mark.parametrize("event", ["drop", "paste"])
def test_a_photo_may_be_dropped_or_pasted(page, event):
    page.evaluate(
        """([type, bytes]) => { const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], "lunch.jpg"));
        dispatchEvent(type === "drop" ? new DragEvent(type, { dataTransfer: data })
                                      : new ClipboardEvent(type, { clipboardData: data })); }""",
        [event, list(PHOTO)],
    )
    expect_calories(page, 400)


def test_corrections_are_sent_as_ids_and_can_be_undone(page, backend):
    choose(page)
    enter(page, "Grams of white rice", "150")
    expect_calories(page, 500)
    page.get_by_label("Change white rice").select_option("test:3")
    page.get_by_label("Remove Egg, whole, fried").click()
    expect_calories(page, 300)
    page.get_by_label("Add an ingredient").fill("egg fr")
    expect(page.locator("#foods option")).to_have_attribute("value", "Egg, whole, fried")
    enter(page, "Add an ingredient", "Egg, whole, fried")
    expect_calories(page, 500)
    assert backend.requests[-1]["INGREDIENTS"] == b"test:3 150 g, test:2"
    page.get_by_text("Undo my corrections").click()
    expect_calories(page, 400)


def test_it_works_from_the_keyboard(page):
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Tab")
        expect(page.get_by_text("Choose a photo")).to_be_focused()
        page.keyboard.press("Enter")
    chooser.value.set_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": PHOTO})
    expect(page.locator("#dish")).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "5", "0", "Enter"):
        page.keyboard.press(key)
    expect_calories(page, 300)
    expect(page.get_by_label("Grams of white rice")).to_be_focused()


def test_a_weight_updates_the_answer_and_does_not_outlive_its_photo(page):
    choose(page)
    enter(page, "Weight of the food", "350")
    expect_calories(page, 700)
    expect(page.locator("#basis")).to_contain_text("weight that you gave")
    choose(page, name="supper.jpg")
    expect_calories(page, 400)
    expect(page.get_by_label("Weight of the food")).to_have_value("")


def test_errors_are_shown_and_the_last_answer_is_kept(page):
    choose(page, b"plain text")
    expect(page.get_by_role("alert")).to_contain_text("not an image")
    choose(page)
    enter(page, "Add an ingredient", "gravel")
    expect(page.get_by_role("alert")).to_contain_text("No food is called 'gravel'")
    expect_calories(page, 400)
    enter(page, "Weight of the food", "0")
    expect(page.locator("body")).to_have_class(re.compile("stale"))
    choose(page, saved(Image.new("RGB", (64, 64))))
    expect(page.locator("#dish")).to_have_text("No food found")
    expect(page.locator("#totals")).to_be_hidden()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_names_stay_text_in_the_page_and_in_its_code_samples(page, backend, tmp_path):
    name, caption = """-it's "a"; b,c.jpg""", """@<b>$(touch ran)</b> 'x' "y" \\"""
    choose(page, name=name)
    page.get_by_label("Change white rice").select_option("test:4")
    enter(page, "What it is called", caption)
    expect(page.locator("#dish")).to_have_text(caption)
    expect(page.locator(".food span").first).to_have_text(FOODS["test:4"])
    sent = backend.requests[-1]

    call = ast.parse(page.text_content("#python")).body[-1].value
    assert [call.args[0].value, call.keywords[0].value.value] == [name, caption]
    (tmp_path / name).write_bytes(PHOTO)
    command = page.text_content("#curl") + " --silent --noproxy '*'"
    report = json.loads(subprocess.check_output(command, shell=True, cwd=tmp_path))
    assert report["dish"][0]["name"] == caption
    assert backend.requests[-1] == sent
    assert not (tmp_path / "ran").exists()


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    choose(page, name="x" * 200)
    expect_calories(page, 400)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
