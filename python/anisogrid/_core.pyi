from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Path: TypeAlias = str | PathLike[str]

version: str

class InputError(ValueError):
    """A fault in an argument, a config, data or a model."""

class ArrayView: ...

def view_of(array: NDArray[Any], dtype: str, swapped: bool, /) -> ArrayView: ...

class Sample:
    def __init__(
        self,
        input: ArrayView,
        target: ArrayView | None,
        mask: ArrayView | None,
        spacing: Sequence[float] | None,
        /,
    ) -> None: ...

class ResultArray:
    dtype: str
    shape: list[int]
    axes: str
    def bytes(self, count: int, /) -> NDArray[np.uint8]: ...

class Progress:
    done: float
    status: str
    voxels: float
    seconds: float

class Monitor:
    def request_stop(self) -> None: ...
    def progress(self) -> Progress | None: ...
    def take_lines(self) -> list[str]: ...

class Model:
    inputs: int
    outputs: int
    has_own_spacing: bool
    @property
    def path(self) -> Path: ...
    @path.setter
    def path(self, path: _Path) -> None: ...
    def config_text(self) -> str: ...
    def describe(self) -> str: ...

def load_model(path: _Path, /) -> Model: ...
def save_model(model: Model, path: _Path, /) -> None: ...
def export_onnx(
    model: Model, path: _Path, overrides: list[str], normalize: bool, overwrite: bool, /
) -> None: ...

class DeviceOptions:
    def __init__(self, device: str, threads: int, memory: int, simd: str, /) -> None: ...

def parse_memory(text: str, /) -> int: ...
def parse_flips(text: str, /) -> list[bool]: ...
def toml_string(text: bytes, /) -> str: ...
def add_hdf5_plugins(folder: _Path, /) -> None: ...

class TrainRequest:
    config: _Path
    config_text: str | None
    train: list[Sample]
    validation: list[Sample]
    folder: _Path
    overrides: list[str]
    device: DeviceOptions
    overwrite: bool
    resume: bool

class TrainResult:
    model: Model
    def json(self) -> str: ...

def train(request: TrainRequest, monitor: Monitor, /) -> TrainResult: ...

class PlanCache: ...

def make_plan_cache() -> PlanCache: ...

class ModelRequest:
    cache: PlanCache
    model: Model
    ensemble: list[Model]
    flips: list[bool]
    samples: list[Sample]
    overrides: list[str]
    device: DeviceOptions
    tile: list[int] | None
    rollout: int
    def set_files(self, files: Sequence[_Path], /) -> None: ...

class FileOutcome:
    input: Path
    output: Path
    arrays: dict[str, ResultArray]
    error: str

class PredictRequest(ModelRequest):
    folder: _Path
    format: str
    probabilities: bool
    measure: _Path
    labels_only: bool
    dtype: str | None
    compression: str
    overwrite: bool
    skip_existing: bool

class PredictResult:
    files: list[FileOutcome]
    def input_axes(self, file: int, /) -> str: ...

def predict(request: PredictRequest, monitor: Monitor, /) -> PredictResult: ...

class EvaluateRequest(ModelRequest):
    table: _Path
    report: _Path
    overwrite: bool

class EvaluateResult:
    files: list[FileOutcome]
    def json(self) -> str: ...

def evaluate(request: EvaluateRequest, monitor: Monitor, /) -> EvaluateResult: ...

# What anisogrid.torch uses. src/python/layer.cpp says what the tuples hold.
class GridConv:
    weight_shape: tuple[int, int, int]
    initial_deviation: float
    is_linear: bool
    needs_slope: bool
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weights: str,
        self_term: str,
        norm: str,
        boundary: Sequence[str],
        dilation: int,
        activation: str,
        axes: str,
    ) -> None: ...

class LayerEngine:
    def __init__(self, openmp: int, /) -> None: ...
    def forward(
        self, conv: GridConv, place: Any, call: Any, bias: int, output: int, slope: int, /
    ) -> None: ...
    def backward(
        self,
        conv: GridConv,
        place: Any,
        call: Any,
        gradient: Any,
        saved: Any,
        weight_gradient: int,
        bias_gradient: int,
        input_gradient: int,
        /,
    ) -> None: ...
    def allocate(self, size: int, /) -> Any: ...
    def idle_bytes(self) -> int: ...
    def clear(self) -> None: ...

def pitch_of(channels: int, /) -> int: ...
def result_bytes(shape: Sequence[int], channels: int, is_bf16: bool, /) -> int: ...
def describe_network(model: Model, /) -> dict[str, Any]: ...
def input_scaling(
    model: Model, sample: Sample, threads: int, /
) -> tuple[list[list[float]], list[tuple[int, float, float]]]: ...
