#!/usr/bin/env python3
"""Converts NIfTI, TIFF stacks and .npy arrays to HDF5 files for anisogrid, and keeps their voxel spacing.

    to_hdf5.py imagesTr --labels labelsTr -o converted
    to_hdf5.py stack.tif --spacing 2 0.5 0.5 -o converted

Each image becomes OUTPUT/STEM.h5, with `raw` as (C,) Z, Y, X and, given labels, `label`. Labels are paired
with images by file name. Needs h5py, and nibabel for NIfTI or tifffile for TIFF.
"""

import argparse
import sys
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import h5py
import numpy as np
from numpy.typing import NDArray

MICROMETRES = {"m": 1e6, "meter": 1e6, "cm": 1e4, "mm": 1e3, "nm": 1e-3, "inch": 25400.0}
MICROMETRES |= dict.fromkeys(("um", "µm", "μm", "\\u00B5m", "micron", "microns"), 1.0)


class Image(NamedTuple):
    values: NDArray[Any]  # (C,) Z, Y, X
    spacing: list[float] | None  # z, y, x in micrometres


def read_nifti(path: Path) -> Image:
    import nibabel

    # Files store the same anatomy in many orientations, and a model must see one.
    image = nibabel.as_closest_canonical(nibabel.load(path))
    unit = MICROMETRES.get(image.header.get_xyzt_units()[0], 1e3)  # millimetres unless it says otherwise
    values = np.atleast_3d(np.asanyarray(image.dataobj))
    sizes = [*image.header.get_zooms(), 1.0][:3]
    channels_last = values.reshape(*values.shape[:3], -1) if values.ndim > 3 else values
    return Image(channels_last.T, [float(size) * unit for size in reversed(sizes)])


def tiff_spacing(tiff: Any) -> list[float] | None:
    if tiff.is_ome:
        pixels = next(e for e in ElementTree.fromstring(tiff.ome_metadata).iter() if e.tag.endswith("Pixels"))
        sizes = [(pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "um")) for a in "ZYX"]
    else:
        imagej, tags = tiff.imagej_metadata or {}, tiff.pages[0].tags
        per_unit = [tags[name].value for name in ("YResolution", "XResolution") if name in tags]
        steps = [imagej.get("spacing", 1.0), *(below / above for above, below in per_unit if above)]
        sizes = [(step, imagej.get("unit", "")) for step in steps]
    known = [float(size) * MICROMETRES[unit] for size, unit in sizes if size and unit in MICROMETRES]
    return known if len(known) == 3 else None


def read_tiff(path: Path) -> Image:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        values, axes, spacing = series.asarray(), series.axes, tiff_spacing(tiff)
    # A plain stack of pages does not say what they are, and colour samples are channels.
    axes = axes.translate(str.maketrans("QIS", "ZZC"))
    if set(axes) - set("CZYX") or len(set(axes)) < len(axes):
        raise ValueError(f"its axes are {series.axes}; save one time point with axes Z, C, Y and X")
    if "Z" not in axes:
        values, axes = values[None], "Z" + axes
    return Image(values.transpose([axes.index(axis) for axis in "CZYX" if axis in axes]), spacing)


def read_npy(path: Path) -> Image:
    return Image(np.load(path), None)


READERS = {".nii.gz": read_nifti, ".nii": read_nifti, ".tiff": read_tiff, ".tif": read_tiff, ".npy": read_npy}


def suffix_of(path: Path) -> str | None:
    return next((suffix for suffix in READERS if path.name.lower().endswith(suffix)), None)


def find_images(paths: list[Path]) -> dict[str, Path]:
    """By stem. Folders give their images, less hidden files such as the ._ ones that macOS leaves."""
    images: dict[str, Path] = {}
    for given in paths:
        listed = given.iterdir() if given.is_dir() else []
        for path in sorted(p for p in listed if suffix_of(p) and not p.name.startswith(".")) or [given]:
            suffix = suffix_of(path)
            if not suffix:
                raise ValueError(f"{path} is no {', '.join(READERS)} file, nor a folder of them")
            if images.setdefault(path.name[: -len(suffix)], path) != path:
                raise ValueError(f"{path} has the same name as another image")
    return images


def read(path: Path) -> Image:
    try:
        return READERS[suffix_of(path) or ""](path)
    except Exception as error:  # each library has its own kinds
        raise ValueError(f"{path}: {error}") from error


def convert(sources: dict[str, Path], output: Path, spacing: list[float] | None) -> None:
    images = {name: read(path) for name, path in sources.items()}
    if len({image.values.shape[-3:] for image in images.values()}) > 1:
        raise ValueError(
            " but ".join(f"{sources[name]} is {image.values.shape}" for name, image in images.items())
        )
    output.parent.mkdir(parents=True, exist_ok=True)
    partial = output.with_name(f".{output.name}.partial")
    with h5py.File(partial, "w") as file:
        for name, image in images.items():
            dataset = file.create_dataset(name, data=image.values, compression="gzip", compression_opts=1)
            if known := spacing or images["raw"].spacing:
                dataset.attrs["element_size_um"] = known
    partial.replace(output)
    print(output)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", type=Path, nargs="+", help="files or folders")
    parser.add_argument("--labels", type=Path, nargs="+", default=[], help="files or folders")
    parser.add_argument("--spacing", type=float, nargs=3, metavar=("Z", "Y", "X"), help="in micrometres")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    parser.add_argument("--overwrite", action="store_true")
    options = parser.parse_args()
    try:
        images, labels = find_images(options.images), find_images(options.labels)
        if len(images) == len(labels) == 1:
            labels = dict(zip(images, labels.values(), strict=True))
        for stem, path in images.items():
            if labels and stem not in labels:
                raise ValueError(f"{path} has no labels of the same name")
            if (options.output / f"{stem}.h5").exists() and not options.overwrite:
                raise ValueError(f"{options.output / stem}.h5 already exists; pass --overwrite to replace it")
        for stem, path in images.items():
            sources = {"raw": path} | ({"label": labels[stem]} if labels else {})
            convert(sources, options.output / f"{stem}.h5", options.spacing)
    except (ValueError, OSError) as error:
        print(f"to_hdf5: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
