import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import _core
from ._core import InputError
from ._data import Spacing, Volumes, as_spacing, labelled_volumes, library_samples
from ._display import in_notebook, show_page
from ._model import Model
from ._running import run
from ._settings import PathLike, assignments, device_options, output_path, override_words


def train(
    config: PathLike | Mapping[str, Any],
    train: Volumes | None = None,
    validation: Volumes | None = None,
    out: PathLike | None = None,
    *,
    spacing: Spacing | None = None,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: object = "auto",
    threads: int | None = None,
    memory: float | str | None = None,
    simd: str | None = None,
    progress: bool = True,
) -> Model:
    """Trains a model, as ``anisogrid train`` does.

    Ctrl-C stops it after the present step. It then saves the model and a checkpoint, and raises
    KeyboardInterrupt.

    Args:
        config: a TOML file, or a dict with its sections, such as ``{"data": {"task": "classify"}}``.
        train: in place of ``data.train``, a list of ``(input, target)``, of ``(input, target, mask)`` or of
            ``Sample``, or else files, folders or globs. The arrays must not change during the call.
        validation: the same, in place of ``data.validation``.
        out: the folder for the model, its checkpoint, metrics and report. Without it they go to a temporary
            folder, which is kept only if the run is stopped or fails.
        spacing: the voxel size along z, y and x, in micrometres, of volumes that do not give their own.
        overrides: config keys to replace, such as ``{"train.steps": 500}``.
        resume: go on from the checkpoint in ``out``, if there is one.
        overwrite: replace a run that is in ``out``.
        device: "auto", "cpu", "cuda" or "cuda:N".
        threads: by default, every core that this process may use.
        memory: the most to use, in bytes or as in "512M". By default, 80% of what there is.
        simd: the CPU's instruction set. By default, the best.
        progress: show the plan, the validations and a bar, and in a notebook the report.

    Raises:
        InputError: if an argument, the config or the data is at fault.
        RuntimeError: if the loss stops being finite.
    """
    if resume and out is None:
        raise InputError("`resume` needs `out`, the folder of the run")
    request = _core.TrainRequest()
    if isinstance(config, Mapping):
        request.config_text = "\n".join(assignments(config))
    else:
        request.config = os.path.expanduser(config)
    data: dict[str, Any] = {}
    for name, given in (("train", train), ("validation", validation)):
        # `validation=[]` is what a split of few volumes may come to.
        if given is None or (name == "validation" and isinstance(given, list | tuple) and not given):
            continue
        paths, samples = labelled_volumes(given, name, spacing)
        setattr(request, name, library_samples(samples, name))
        data[name] = paths or None
    if train is None or any(data.values()):
        data["spacing"] = as_spacing(spacing)
    request.overrides = override_words(overrides) + override_words({"data": data})
    request.device = device_options(device, threads, memory, simd)
    request.resume, request.overwrite = bool(resume), bool(overwrite)

    folder = Path(tempfile.mkdtemp(prefix="anisogrid-") if out is None else output_path(out, "out"))
    request.folder = folder
    is_temporary = out is None
    try:
        result = run(_core.train, request, shows_bar=progress, shows_lines=progress)
        report = (folder / "report.html").read_text(encoding="utf-8", errors="replace")
    except BaseException as error:
        if isinstance(error, InputError) and isinstance(config, Mapping):
            # A dict has no lines.
            error.args = (re.sub(r"^config:\d+:", "config:", str(error), flags=re.MULTILINE),)
        if is_temporary and (folder / "model.h5").exists():
            is_temporary = False
            error.add_note(f"The run is kept. To go on with it, pass out={str(folder)!r} and resume=True.")
        raise
    finally:
        if is_temporary:
            shutil.rmtree(folder, ignore_errors=True)

    held, summary = result.model, json.loads(result.json())
    if out is None:
        held.path, summary["model"] = "", None
    if progress and in_notebook():
        show_page(report)
    return Model(held, summary, report)
