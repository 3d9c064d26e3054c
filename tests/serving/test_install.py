"""Platewise as a package: what the wheel holds, and that it works away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from platewise.export.samples import rendered_plates

ROOT = Path(__file__).parents[2]
LINKED = ("export", "handlers", "loadtest", "model_repository", "training")


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a git repository of its own, so that building litters nothing."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("platewise", *LINKED):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=ignore)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Test"]):
        run(*git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    """Built by way of an sdist, which checks that too."""
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_of_the_package_and_nothing_beside_it(source, wheel):
    names = zipfile.ZipFile(wheel).namelist()
    tracked = run("git", "ls-files", "platewise", *LINKED, cwd=source).splitlines()
    expected = {
        name if name.startswith("platewise/") else f"platewise/{name}"
        for name in tracked
        if not (source / name).is_symlink()
    }
    assert {name for name in names if ".dist-info/" not in name} == expected
    assert "platewise/training/weights/analyze.safetensors" in names
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installation_outside_the_checkout_answers(origin, source, wheel, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv/bin/python"
    # The dependencies are borrowed. Their folder's own .pth files, one of which points at the
    # checkout, are not read.
    (site,) = tmp_path.glob("venv/lib/python*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    what = wheel if origin == "wheel" else f"git+{source.as_uri()}"
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *options, what, cwd=tmp_path)
    home = run(python, "-c", "import platewise.handlers as h; print(h.__file__)", cwd=tmp_path)
    assert Path(home).is_relative_to(site)

    Image.fromarray(rendered_plates(1, 300, 400)[0]).save(tmp_path / "lunch.jpg")
    ports = ["--http-port=0", "--grpc-port=0", "--metrics-port=0"]
    command = ["serve", *ports, "--photo"] if origin == "wheel" else ["analyze"]
    assert "lunch.jpg" in run(python.with_name("platewise"), *command, "lunch.jpg", cwd=tmp_path)


def test_what_make_run_installs_can_load_every_model():
    script = """
import sys
for name in ("av", "locust", "matplotlib", "onnxruntime", "openpyxl", "sklearn", "tensorboard"):
    sys.modules[name] = None  # Only the extras for training and load tests have these.
import platewise.calibration.run, platewise.export.convert, platewise.web
for model in ("platenet", "rdinet", "vit_regressor", "dynamic_fusion"):
    __import__(f"platewise.training.models.{model}.serving")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
