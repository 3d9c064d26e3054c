"""A TorchServe model store: one archive for each ensemble, of the CPU export that Triton runs."""

from __future__ import annotations

import shutil
from pathlib import Path

from model_archiver import ModelArchiver, ModelArchiverConfig

from platewise.contract import MAX_PHOTO_BYTES
from platewise.handlers.configs import ensembles, live_version, members, read_repository
from platewise.storage import drafting, link_or_copy

PROPERTIES_FILE = "config.properties"

# TorchServe's own defaults keep token authentication on, and listen on loopback only.
_PROPERTIES = f"""\
max_request_size={MAX_PHOTO_BYTES + 2**20}
decode_input_request=false
job_queue_size=64
"""
# One worker, because a pass of the backbone already uses every core.
_WORKERS = """\
minWorkers: 1
maxWorkers: 1
batchSize: 8
maxBatchDelay: 1
"""


def write_store(repository: Path, store: Path) -> None:
    configs = read_repository(repository)
    for ensemble in ensembles(configs):
        with drafting(store / "export") as draft:
            for name in (*members(configs, ensemble), ensemble):
                target = draft / "files/repository" / name
                shutil.copytree(repository / name, target, copy_function=link_or_copy)
            (draft / "handler.py").write_text("from platewise.handlers.torchserve import handle\n")
            (draft / "model-config.yaml").write_text(_WORKERS)
            ModelArchiver.generate_model_archive(
                ModelArchiverConfig(
                    model_name=ensemble,
                    version=str(live_version(configs[ensemble])),
                    handler=str(draft / "handler.py"),
                    extra_files=str(draft / "files"),
                    config_file=str(draft / "model-config.yaml"),
                    export_path=str(draft),
                    archive_format="zip-store",  # Weights do not compress.
                )
            )
            (draft / f"{ensemble}.mar").replace(store / f"{ensemble}.mar")
    if not (store / PROPERTIES_FILE).exists():  # It is the operator's to edit.
        (store / PROPERTIES_FILE).write_text(_PROPERTIES)
