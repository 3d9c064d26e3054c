"""The versions of an ensemble in a repository: adding one, and choosing which is live.

Every model of an ensemble has the same version numbers. A version's folder keeps the config that
it was exported with, and the `config.pbtxt` that Triton reads is a copy of the live version's.
"""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from google.protobuf import text_format

from platewise.errors import PlatewiseError
from platewise.export.bundle import Bundle
from platewise.export.configs import REVIEWED, complete, pin
from platewise.handlers.configs import CONFIG, Config, is_admission, read_config
from platewise.storage import digest, drafting, link_or_copy, replace_text

FINGERPRINT = "fingerprint"
_ADMIT = "from platewise.handlers.triton import Admit as TritonPythonModel\n"


def add(
    bundle: Path,
    repository: Path,
    profiles: Sequence[Path] = (),
    reviewed: Path = REVIEWED,
    admission: bool = True,
) -> int:
    """Make a bundle the live version of its ensemble, reusing a version that already holds it."""
    manifest = Bundle.read(bundle)
    configs = complete(manifest, reviewed, admission)
    named = by_camera(profiles)
    identity = fingerprint(manifest, configs, profiles)
    home = repository / manifest.ensemble
    if (home / CONFIG).exists() and not exported(home):
        raise PlatewiseError(f"{home} was not written by an export. Choose another folder.")
    with drafting(repository / "export") as draft:
        known = {(home / str(v) / FINGERPRINT).read_text(): v for v in exported(home)}
        version = known.get(identity, max(exported(home), default=0) + 1)
        if identity not in known:
            for name, config in configs.items():
                folder = draft / name
                if is_admission(config):
                    folder.mkdir()
                    (folder / "model.py").write_text(_ADMIT)
                elif config.backend == "python":
                    shutil.copytree(bundle / "assets", folder)
                    shutil.copyfile(reviewed / name / "1/model.py", folder / "model.py")
                    (folder / "profiles").mkdir(exist_ok=True)
                    for camera, profile in named.items():
                        shutil.copyfile(profile, folder / "profiles" / f"{camera}.json")
                elif name in manifest.graphs:
                    shutil.copytree(bundle / "graphs" / name, folder, copy_function=link_or_copy)
                else:
                    folder.mkdir()
                    manifest.write(folder)
                    (folder / FINGERPRINT).write_text(identity)
                (folder / CONFIG).write_text(_text(pin(config, version)))
            # The ensemble's folder moves last. Until then the version does not exist, and a
            # step's folder of that number is what an interrupted export left.
            for name in configs:
                target = repository / name / str(version)
                shutil.rmtree(target, ignore_errors=True)
                target.parent.mkdir(exist_ok=True)
                (draft / name).rename(target)
        make_live(repository, manifest.ensemble, version)
    return version


def fingerprint(bundle: Bundle, configs: dict[str, Config], profiles: Sequence[Path]) -> str:
    return digest(bundle.identity, *map(_text, configs.values()), *profiles)


def exported(home: Path) -> list[int]:
    """The versions in an ensemble's own folder."""
    return sorted(int(path.parent.name) for path in home.glob(f"*/{FINGERPRINT}"))


def configs_of(repository: Path, ensemble: str, version: int) -> dict[str, Config]:
    """The configs that a version was exported with. The ensemble's comes last."""
    versions = exported(repository / ensemble)
    if version not in versions:
        held = ", ".join(map(str, versions)) or "none"
        raise PlatewiseError(
            f"{ensemble} has no version {version} in {repository}. It has: {held}."
        )
    home = repository / ensemble / str(version)
    steps = [step.model_name for step in read_config(home).ensemble_scheduling.step]
    names = [*steps, *Bundle.read(home).graphs, ensemble]
    return {name: read_config(repository / name / str(version)) for name in names}


def make_live(repository: Path, ensemble: str, version: int) -> None:
    """Choose the version that a server starts with. One that is running needs a rollout."""
    for config in configs_of(repository, ensemble, version).values():
        write_config(repository, config)


def write_config(repository: Path, config: Config) -> None:
    replace_text(repository / config.name / CONFIG, _text(config))


def by_camera(profiles: Sequence[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in profiles:
        from platewise.profile import read_profile

        name = read_profile(path).name
        if name in named:
            raise PlatewiseError(f"{named[name]} and {path} are both profiles of {name!r}.")
        named[name] = path
    return named


def _text(config: Config) -> str:
    return text_format.MessageToString(config, use_short_repeated_primitives=True)
