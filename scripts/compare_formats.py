#!/usr/bin/env python3
"""Times `predict --labels-only` on each format, as a command and from Python, beside a script of PyTorch.

The script reads with the format's usual library, runs the same small GCN, and writes labels likewise.
The shapes are drawn from the seed. The command's time is its whole process's; the other two leave out
starting Python. Needs the anisogrid package, torch, h5py, nibabel, SimpleITK, mrcfile, tifffile and zarr.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import mrcfile
import nibabel as nib
import numpy as np
import SimpleITK as sitk
import tifffile
import torch
import zarr

import anisogrid
from compare_files import MODELS, TILES, labels_in_tiles, predict, train, write_scan
from torch_forms import Network, Shape, tune_allocator

Array = np.ndarray[Any, Any]


@dataclass
class Format:
    suffix: str
    write: Callable[[Path, Array], object]
    read: Callable[[Path], Array]
    labels_as: str = ""  # the format of its predictions, if that is another


def write_hdf5(path: Path, values: Array) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("raw", data=values, compression="gzip", compression_opts=1)


def write_itk(path: Path, values: Array) -> None:
    sitk.WriteImage(sitk.GetImageFromArray(values), path, useCompression=True, compressionLevel=1)


def read_itk(path: Path) -> Array:
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(path) if path.is_dir() else path
    return np.asarray(sitk.GetArrayFromImage(sitk.ReadImage(files)))


def write_dicom(folder: Path, values: Array) -> None:
    folder.mkdir()
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for z, plane in enumerate(values):
        image = sitk.GetImageFromArray(plane)
        tags = {"0008|0060": "CT", "0020|000e": "2.25.1", "0020|000d": "2.25.2", "0020|0052": "2.25.3"}
        tags |= {"0020|0032": f"0\\0\\{z}", "0020|0037": "1\\0\\0\\0\\1\\0"}
        for tag, text in tags.items():
            image.SetMetaData(tag, text)
        writer.SetFileName(str(folder / f"{z}.dcm"))
        writer.Execute(image)


FORMATS = {
    "HDF5": Format(".h5", write_hdf5, lambda path: h5py.File(path)["raw"][()]),
    "NIfTI": Format(
        ".nii.gz",
        lambda path, values: nib.Nifti1Image(values.T, np.eye(4)).to_filename(path),
        lambda path: np.asarray(nib.load(path).dataobj).T,
    ),
    "NRRD": Format(".nrrd", write_itk, read_itk),
    "MetaImage": Format(".mha", write_itk, read_itk),
    "DICOM": Format("", write_dicom, read_itk, labels_as="NIfTI"),
    "MRC": Format(".mrc", mrcfile.write, mrcfile.read),
    "TIFF": Format(
        ".tif",
        lambda path, values: tifffile.imwrite(path, values, compression="zlib", metadata={"axes": "ZYX"}),
        tifffile.imread,
    ),
    "Zarr": Format(
        ".zarr",
        lambda path, values: zarr.create_array(path, data=values, chunks=(64, 64, 64)),
        lambda path: np.asarray(zarr.open_array(path)[...]),
    ),
    "NumPy": Format(".npy", np.save, np.load),
}


def scan_of(folder: Path, shape: Shape, seed: int) -> Array:
    """Noisy blobs in 12 bits, as a CT scanner's are."""
    with h5py.File(write_scan(folder / "scan.h5", shape, seed)) as file:
        raw = file["raw"][()].astype("i2")
    return np.asarray(16 * raw + np.random.default_rng(seed).integers(16, size=shape, dtype="i2"))


def seconds_of(work: Callable[[Path], object], out: Path) -> float:
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    start = time.perf_counter()
    work(out)
    return time.perf_counter() - start


@torch.inference_mode()
def predict_with_torch(network: Network, form: Format, inputs: Path, out: Path) -> None:
    written = FORMATS[form.labels_as] if form.labels_as else form
    for number, path in enumerate(sorted(inputs.iterdir())):
        raw = torch.from_numpy(form.read(path).astype("f4", order="C"))
        deviation, mean = torch.std_mean(raw, correction=0)
        labels = labels_in_tiles(network, raw.sub_(mean).div_(deviation), *TILES["gcn"])
        written.write(out / f"{number}{written.suffix}", labels.numpy())


def time_format(folder: Path, model: Path, form: Format, scans: list[Array], rounds: int) -> list[float]:
    """The best seconds of the command, the package and PyTorch."""
    inputs, out = folder / "inputs", folder / "out"
    shutil.rmtree(inputs, ignore_errors=True)
    inputs.mkdir()
    for number, scan in enumerate(scans):
        form.write(inputs / f"{number}{form.suffix}", scan)
    kind, widths, forms = MODELS["gcn"]
    package = anisogrid.load(model)

    def from_python(out: Path) -> None:
        overrides = {"data.orientation": "RAS"}
        package.predict(inputs, out=out, labels_only=True, overrides=overrides, progress=False)

    times = []
    for _, torch_form in product(range(rounds), forms):
        network = kind(widths, (1, 1, 1), torch_form).load(model)
        command = predict(model, inputs, out, "--labels-only", "--set", "data.orientation=RAS")[0]
        python = seconds_of(from_python, out)
        times.append((command, python, seconds_of(partial(predict_with_torch, network, form, inputs), out)))
    return [min(column) for column in zip(*times, strict=True)]


def main() -> None:
    tune_allocator()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=list(FORMATS), default=list(FORMATS))
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)

    def shape_between(low: int, high: int) -> Shape:
        z, y, x = random.integers(low, high, 3).tolist()
        return z, y, x

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = train(folder, "gcn")
        large = shape_between(180, 360)
        cases = {
            "100 of 24 to 64 a side": [scan_of(folder, shape_between(24, 65), i) for i in range(100)],
            "x".join(map(str, large)): [scan_of(folder, large, 0)],
        }
        print("| format | input | command, s | Python, s | PyTorch, s | gain of the command |")
        print("|---" * 6 + "|")
        for form, (case, scans) in product(options.formats, cases.items()):
            command, python, peer = time_format(folder, model, FORMATS[form], scans, options.rounds)
            figures = f"{command:.2f} | {python:.2f} | {peer:.2f} | {peer / command:.1f}x"
            print(f"| {form} | {case} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
