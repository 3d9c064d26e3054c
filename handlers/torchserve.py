"""TorchServe's handler. A request is a photo as the body, or a form, and its answer a report."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from platewise.contract import PHOTO, REPORT, WEIGHT_G, Tensors
from platewise.errors import InputError
from platewise.handlers.configs import ensembles, read_repository
from platewise.handlers.runner import Ensemble

_ALIASES = {"BODY": PHOTO, "DATA": PHOTO}


def handle(forms: list[Mapping[str, Any]] | None, context: Any) -> list[bytes] | None:
    ensemble = _ensemble(context.system_properties["model_dir"])
    if forms is None:  # The call with which TorchServe loads a worker.
        return None
    requests = [_tensors(form) for form in forms]
    answers = iter(ensemble.infer_each([r for r in requests if isinstance(r, dict)]))
    bodies = []
    for index, request in enumerate(requests):
        answer = next(answers) if isinstance(request, dict) else request
        context.set_response_content_type(index, "application/json")
        if isinstance(answer, Exception):
            context.set_response_status(400 if isinstance(answer, InputError) else 500, idx=index)
            bodies.append(json.dumps({"error": str(answer)}).encode())
        else:
            bodies.append(answer[REPORT].item())
    return bodies


@functools.cache
def _ensemble(model_dir: str) -> Ensemble:
    repository = Path(model_dir, "repository")
    (name,) = ensembles(read_repository(repository))
    return Ensemble(repository, name)


def _tensors(form: Mapping[str, Any]) -> Tensors | InputError:
    """Each field is named for its tensor, in any case. One that is left blank was not given."""
    tensors: Tensors = {}
    for field, value in form.items():
        name = _ALIASES.get(field.upper(), field.upper())
        if not isinstance(value, bytes | bytearray | str):
            return InputError(f"Send {field} as a file or a form field, not as JSON.")
        data = value.encode() if isinstance(value, str) else bytes(value)
        if not data.strip():
            continue
        if name != WEIGHT_G:
            tensors[name] = np.array([[data]], dtype=object)
            continue
        try:
            tensors[name] = np.array([[float(data)]], np.float32)
        except ValueError:
            return InputError(f"{field} must be a number of grams, such as 250.")
    return tensors
