import json
import math
import os
import tempfile
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core
from ._core import InputError
from ._data import (
    Sample,
    Spacing,
    Volumes,
    as_spacing,
    is_array,
    is_path,
    labelled_volumes,
    library_samples,
    split,
)
from ._display import framed, in_notebook, show_page
from ._errors import BatchError
from ._prediction import Prediction, prediction_of
from ._running import run, run_at_once
from ._settings import PathLike, device_options, output_path, override_words, whole_number

# An array of at most so many values takes too little time for a bar or for Ctrl-C to matter.
_FEW_VALUES = 1 << 20

# All models share one, so that its limit on memory holds however many of them there are.
_plans = _core.make_plan_cache()


def empty_cache() -> None:
    """Frees the plans, memory and threads that ``predict`` and ``evaluate`` keep for their next call."""
    global _plans
    _plans = _core.make_plan_cache()


os.register_at_fork(after_in_child=empty_cache)


class Options(TypedDict, total=False):
    """What both ``predict`` and ``evaluate`` take."""

    ensemble: Iterable["Model | PathLike"]
    rollout: int | None
    flip: str
    tile: Sequence[int] | None
    overrides: Mapping[str, Any] | None
    device: object
    threads: int | None
    memory: float | str | None
    simd: str | None
    progress: bool


class PredictOptions(Options, total=False):
    labels_only: bool
    dtype: DTypeLike | None
    format: str
    probabilities: bool
    compression: str
    measure: PathLike | None
    overwrite: bool
    skip_existing: bool


class Model:
    """A trained model, held in memory. ``train`` and ``load`` make one.

    Several threads may use it at once, and it can be pickled.

    Attributes:
        summary: of the run that made it, as ``anisogrid train --json`` prints it. None if it was loaded.
        report: that run's report, as HTML, which a notebook shows. None if it was loaded.
    """

    def __init__(
        self, held: _core.Model, summary: dict[str, Any] | None = None, report: str | None = None
    ) -> None:
        self._held = held
        self.summary = summary
        self.report = report

    @property
    def config(self) -> dict[str, Any]:
        """The config's sections, with every key as it was resolved."""
        return tomllib.loads(self._held.config_text())

    @property
    def in_channels(self) -> int:
        """How many channels the network takes: the input's, with their history, the scalars and the clock."""
        return self._held.inputs

    @property
    def out_channels(self) -> int:
        """How many channels the predicted ``values`` have."""
        return self._held.outputs

    def save(self, path: PathLike) -> None:
        """Writes the model's file. It replaces a model that is there, and nothing else."""
        _core.save_model(self._held, os.path.expanduser(path))

    def export(
        self,
        path: PathLike,
        *,
        normalize: bool = True,
        overrides: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> None:
        """Writes the model as ONNX, as ``anisogrid export`` does.

        Args:
            path: a file whose name ends in .onnx.
            normalize: if False, the graph takes inputs that are normalised already. That is refused for a
                model that takes differences or logarithms of its input.
            overrides: config keys to replace, such as ``{"model.boundary": "open"}``.
            overwrite: replace the file if it exists.
        """
        words = override_words(overrides)
        _core.export_onnx(self._held, os.path.expanduser(path), words, bool(normalize), bool(overwrite))

    @overload
    def predict(
        self,
        input: PathLike | Iterable[PathLike],
        spacing: Spacing | None = None,
        *,
        out: PathLike,
        **options: Unpack[PredictOptions],
    ) -> list[Path]: ...
    @overload
    def predict(
        self,
        input: NDArray[Any] | Sample,
        spacing: Spacing | None = None,
        mask: ArrayLike | None = None,
        **options: Unpack[PredictOptions],
    ) -> Prediction: ...
    @overload
    def predict(
        self,
        input: Any,
        spacing: Spacing | None = None,
        mask: ArrayLike | None = None,
        **options: Unpack[PredictOptions],
    ) -> Any: ...
    def predict(
        self,
        input: Any,
        spacing: Spacing | None = None,
        mask: ArrayLike | None = None,
        *,
        out: PathLike | None = None,
        labels_only: bool = False,
        dtype: DTypeLike | None = None,
        format: str = "",
        probabilities: bool = False,
        compression: str = "gzip",
        measure: PathLike | None = None,
        overwrite: bool = False,
        skip_existing: bool = False,
        **options: Unpack[Options],
    ) -> Any:
        """Applies the model, as ``anisogrid predict`` does.

        Args:
            input: an array, (C,) Z, Y, X, or a ``Sample``, a file, a folder or a glob; or a list of those.
            spacing: the voxel size along z, y and x, in the unit that training had: micrometres, if that
                came from files. By default it is the file's, or else that of the training data.
            mask: for arrays, zero where there is no voxel.
            out: for files, a folder to write the predictions to.
            labels_only: leave out the probabilities.
            dtype: of the values: float64, float32, float16, or uint8 for probabilities in 255 steps.
            format: of the files in ``out``, such as "hdf5" or "nii.gz". By default, each input's own.
            probabilities: where a file holds only the labels, also write STEM_probabilities.EXT.
            compression: of those files: "gzip", "zstd" or "none", or as in "gzip:6".
            measure: a CSV file for the volume, centroid and bounding box of each class or object.
            overwrite: replace outputs that exist.
            skip_existing: leave outputs that this model has made from the same input.
            ensemble: further models, or their paths, to average with. A regression then has a ``spread``.
            rollout: for a forecast, the steps to take from each start, each fed with the prediction before.
                ``values`` then has an axis for them, after that of the time steps.
            flip: the axes whose mirrorings are averaged over, such as "yx".
            tile: a size (Z, Y, X) to force. By default, the quickest that fits.
            overrides: config keys that say how data is read, such as ``{"data.axes": "zyxc"}``.
            device, threads, memory, simd: as for ``train``.
            progress: show a bar during a long call.

        Returns:
            A ``Prediction`` for one array or file, and a list of them for a list, a folder or a glob. With
            ``out``, a list of the outputs' paths.

        Raises:
            InputError: if an argument or the data is at fault.
            BatchError: if that is so of only some volumes, once the others are done.
        """
        is_single = _is_one_volume(input)
        paths, items = split([input] if is_single else list(input), "input")
        if paths and mask is not None:
            raise InputError("`mask` is for arrays; name a file's mask in `overrides`, as data.mask")
        if items and out is not None:
            raise InputError("the predictions of arrays are returned; leave out `out`")
        samples = [_unlabelled(item, mask, spacing) for item in items]
        request = _core.PredictRequest()
        self._fill(request, paths, samples, spacing, **options)
        if out is not None:
            request.folder, request.compression = output_path(out, "out"), compression
        if measure is not None:
            request.measure = output_path(measure, "measure")
        request.overwrite, request.skip_existing = bool(overwrite), bool(skip_existing)
        if dtype is not None:
            request.dtype = np.dtype(dtype).name
        request.format, request.probabilities = format, bool(probabilities)
        request.labels_only = bool(labels_only)

        is_one_pass = is_single and not (
            options.get("flip") or options.get("rollout") or "ensemble" in options
        )
        if is_one_pass and samples and math.prod(np.shape(samples[0].input)) <= _FEW_VALUES:
            result = run_at_once(_core.predict, request)
        else:
            result = run(_core.predict, request, shows_bar=options.get("progress", True))
        files = result.files
        outputs: list[Any] = [None] * len(files)
        for i, file in enumerate(files):
            if not file.error:
                outputs[i] = prediction_of(file.arrays, result.input_axes(i)) if out is None else file.output
        _require_success(files, outputs)
        names_one = is_single and (bool(samples) or (len(files) == 1 and files[0].input == Path(paths[0])))
        return outputs[0] if names_one and out is None else outputs

    def evaluate(
        self,
        volumes: Volumes,
        spacing: Spacing | None = None,
        *,
        csv: PathLike | None = None,
        report: PathLike | None = None,
        overwrite: bool = False,
        **options: Unpack[Options],
    ) -> dict[str, Any]:
        """Scores the model, as ``anisogrid evaluate`` does.

        Args:
            volumes: a list of ``(input, target)``, of ``(input, target, mask)`` or of ``Sample``, or else
                files, folders or globs.
            spacing: as for ``predict``.
            csv: a file for each volume's figures.
            report: a file for an HTML page, which a notebook also shows.
            overwrite: replace those files if they exist.
            rollout: for a forecast, the steps to score from each start. The result's "rollout" lists them.
            ensemble, flip, tile, overrides, device, threads, memory, simd, progress: as for ``predict``.

        Returns:
            The dict that ``anisogrid evaluate --json`` prints. A figure that is not defined is None.

        Raises:
            InputError: if an argument or the data is at fault.
            BatchError: if that is so of only some volumes. Its ``result`` has the scores of the others.
        """
        request = _core.EvaluateRequest()
        self._fill(request, *labelled_volumes(volumes, "volumes", spacing), spacing, **options)
        request.table, request.report = output_path(csv, "csv"), output_path(report, "report")
        request.overwrite = bool(overwrite)
        progress = options.get("progress", True)
        result = run(_core.evaluate, request, shows_bar=progress)
        scores: dict[str, Any] = json.loads(result.json())
        _require_success(result.files, scores)
        if report is not None and progress and in_notebook():
            show_page(Path(request.report).read_text(encoding="utf-8", errors="replace"))
        return scores

    def _fill(
        self,
        request: _core.ModelRequest,
        paths: list[str],
        samples: list[Sample],
        spacing: Spacing | None,
        *,
        ensemble: Iterable["Model | PathLike"] = (),
        rollout: int | None = None,
        flip: str = "",
        tile: Sequence[int] | None = None,
        overrides: Mapping[str, Any] | None = None,
        device: object = "auto",
        threads: int | None = None,
        memory: float | str | None = None,
        simd: str | None = None,
        progress: bool = True,
    ) -> None:
        members = [ensemble] if isinstance(ensemble, Model | str | os.PathLike) else ensemble
        others = [(each if isinstance(each, Model) else load(each))._held for each in members]
        request.model, request.ensemble, request.cache = self._held, others, _plans
        request.set_files(paths)
        request.samples = library_samples(samples, "sample")
        # A model's data.spacing overrules what a volume stores, but not what the caller says now.
        if samples:
            overrules = any(held.has_own_spacing for held in (self._held, *others))
            spacing = _common_spacing(samples) if overrules else None
        given = [] if spacing is None else override_words({"data.spacing": as_spacing(spacing)})
        request.overrides = override_words(overrides) + given
        request.device = device_options(device, threads, memory, simd)
        if rollout is not None:
            request.rollout = whole_number(rollout, "rollout")
            if request.rollout == 0:
                raise InputError("`rollout` 0: expected at least 1 step, or None")
        if flip:
            request.flips = _core.parse_flips("".join(flip))
        if tile is not None:
            if np.shape(tile) != (3,):
                raise InputError(f"`tile` {tile!r}: expected three lengths, for z, y and x")
            request.tile = [whole_number(length, "tile") for length in tile]

    def __repr__(self) -> str:
        return f"<anisogrid.Model {self._held.describe()}>"

    def _repr_html_(self) -> str | None:
        return self.report and framed(self.report)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model's file, so that later releases can read it."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.h5")
            self.save(file)
            return vars(self) | {"_held": file.read_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.h5")
            file.write_bytes(state["_held"])
            vars(self).update(state, _held=_core.load_model(file))
        self._held.path = ""


def load(path: PathLike) -> Model:
    """Reads a model's file, such as ``run/model.h5``. The model no longer needs the file afterwards.

    Raises:
        InputError: if it is missing, damaged or no model.
    """
    held = _core.load_model(os.path.expanduser(path))
    held.path = held.path.absolute()
    return Model(held)


def _is_one_volume(given: Any) -> bool:
    # Lists of lists of numbers are an array too.
    if isinstance(given, list) and given and isinstance(given[0], list | int | float | np.number):
        return True
    return is_path(given) or is_array(given) or isinstance(given, Sample) or not isinstance(given, Iterable)


def _unlabelled(item: Any, mask: ArrayLike | None, spacing: Spacing | None) -> Sample:
    own = item if isinstance(item, Sample) else Sample(item)
    return Sample(
        own.input,
        None,
        mask if own.mask is None else own.mask,
        spacing if own.spacing is None else own.spacing,
    )


def _common_spacing(samples: list[Sample]) -> list[float] | None:
    first, *others = (as_spacing(sample.spacing) for sample in samples)
    if any(other != first for other in others):
        raise InputError(
            "the model was trained with data.spacing, so the samples of one call must have the same spacing"
        )
    return first


def _require_success(files: list[_core.FileOutcome], result: Any) -> None:
    failures = {str(file.input): file.error for file in files if file.error}
    if len(files) == 1 and failures:
        raise InputError(files[0].error)
    if failures:
        raise BatchError(failures, result)
