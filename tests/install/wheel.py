"""For scripts/check_wheel.sh: uses the installed package beside others with their own HDF5, ITK or OpenMP.

The arguments are the modules to import, in that order.
"""

import importlib
import sys
from pathlib import Path

import numpy as np

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
anisogrid = modules["anisogrid"]
random = np.random.default_rng(0)
label = random.integers(2, size=(8, 16, 16)).astype("u1")
raw = (4 * label + random.integers(4, size=label.shape)).astype("f4")
config = {
    "data": {"task": "classify"},
    "model": {"architecture": "gcn", "channels": [], "self": "root"},
    "train": {"steps": 100, "learning_rate": 0.1},
}
model = anisogrid.train(config, [(raw, label)], progress=False)
expected = model.predict(raw)
assert (expected.labels == label).mean() > 0.99

# Each dataset there has these values, under another filter.
ramp = model.predict((np.arange(2048) % 8).reshape(8, 16, 16)).values
for name in ("lzf", "blosc", "lz4", "bzip2", "bitshuffle"):
    file = Path(__file__).with_name("filters.h5")
    assert np.array_equal(model.predict(file, overrides={"data.input": name}).values, ramp), name

# These load modules.
model.export("model.onnx", overwrite=True)
dicom = Path(__file__).with_name("compressed.dcm")
picture = model.predict((np.arange(1024) % 8).reshape(32, 32)).values
assert np.array_equal(model.predict(dicom, overrides={"data.orientation": "stored"}).values, picture)

if h5py := modules.get("h5py"):
    with h5py.File("scan.h5", "w") as written:
        written.create_dataset("raw", data=raw, compression="lzf")
    (output,) = model.predict("scan.h5", out="out", overwrite=True)
    with h5py.File(output) as read:
        assert np.array_equal(read["predictions"], expected.values)

if itk := modules.get("SimpleITK"):
    for name in ("scan.nrrd", "scan.mha", "scan.tif"):
        itk.WriteImage(itk.GetImageFromArray(raw), name)
        (output,) = model.predict(name, out="out", overwrite=True, overrides={"data.orientation": "stored"})
        assert (itk.GetArrayFromImage(itk.ReadImage(output)) == label).mean() > 0.99, name

if torch := modules.get("torch"):
    tensor = torch.tensor(raw, requires_grad=True)
    assert (tensor @ tensor).isfinite().all()
    for given in (tensor, tensor.bfloat16(), tensor.half().mT.contiguous().mT):
        assert np.array_equal(model.predict(given, device=torch.device("cpu")).values, expected.values)
    assert model.evaluate([(tensor, torch.tensor(label).bool())]) == model.evaluate([(raw, label)])

if len(modules) == 1:
    # This machine has every library, so see which ones the process took.
    mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    foreign = [path for path in mapped if "hdf5" in path.lower() and "/anisogrid/lib/" not in path]
    assert not foreign, foreign
print("anisogrid works with the imports", ", ".join(modules))
