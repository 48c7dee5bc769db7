import functools
import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

PROGRAM = os.environ.get("ANISOGRID", str(Path(__file__).parents[2] / "build/anisogrid"))


class Desk:
    """A folder in which a user keeps files and runs the program."""

    def __init__(self, folder):
        self.folder = folder
        self.program = PROGRAM
        self.random = np.random.default_rng(0)

    def __truediv__(self, name):
        return self.folder / name

    def start(self, *words, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen([self.program, *map(str, words)], cwd=self.folder, text=True, **pipes)

    def run(self, *words, status=0, **options):
        process = self.start(*words, **options)
        out, err = process.communicate(timeout=300)
        assert process.returncode == status, err
        return subprocess.CompletedProcess(words, status, out, err)

    def json(self, *words):
        return json.loads(self.run(*words, "--json").stdout)

    def refusal(self, *words):
        """The message of a command that must exit with status 2 and touch nothing."""
        before = self.contents()
        message = self.run(*words, status=2).stderr
        assert self.contents() == before
        return message

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def write(self, name, **datasets):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(self / name, "w") as file:
            for key, values in datasets.items():
                file[key] = values

    def read(self, name, dataset):
        with h5py.File(self / name) as file:
            return file[dataset][()]

    def labelled(self, name, shape=(5, 6, 7), labels=(0, 1, 2), **more):
        """Writes a volume of two channels, whose first tells the label."""
        index = self.random.integers(len(labels), size=shape)
        raw = self.random.normal(size=(2, *shape)).astype("f4") * 0.2
        raw[0] += index
        datasets = {"raw": raw * 30 + 100, "label": np.array(labels)[index]} | more
        self.write(name, **datasets)
        return datasets

    def config(self, data=None, model=None, train=None, name="c.toml"):
        sections = {
            "data": {"task": "classify", "train": "a.h5"} | (data or {}),
            "model": {"architecture": "gcn", "channels": [6], "self": "root"} | (model or {}),
            "train": {"steps": 3} | (train or {}),
        }
        lines = []
        for section, keys in sections.items():
            lines.append(f"[{section}]")
            lines += [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]
        (self / name).write_text("\n".join(lines))
        return name

    def default_config(self, data=None, model=None, train=None):
        """With the default architecture."""
        unset = dict.fromkeys(("architecture", "channels", "self"))
        return self.config(data, unset | (model or {}), train)

    def train(self, run="run", **sections):
        return self.json("train", self.config(**sections), "-o", run)

    def predict(self, name, *options, run="run", dataset="predictions"):
        output = self.json("predict", f"{run}/model.h5", name, "-o", "out", "--overwrite", *options)
        return self.read(output["files"][0]["output"], dataset)

    def metrics(self, run="run"):
        return np.atleast_1d(np.genfromtxt(self / run / "metrics.csv", delimiter=",", names=True))


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return Desk(tmp_path)


@pytest.fixture(scope="session")
def copier(tmp_path_factory):
    """A function from a number of channels to the path of a model that predicts exactly its input."""
    desk = Desk(tmp_path_factory.mktemp("copiers"))

    @functools.cache
    def model_for(channels):
        values = desk.random.random((channels, 4, 4, 4))
        desk.write("a.h5", raw=values, label=values)
        data = {"task": "regress", "normalize": "none", "normalize_target": False}
        desk.train(f"run{channels}", data=data, model={"channels": [], "weights": "shared"})
        path = desk / f"run{channels}/model.h5"
        with h5py.File(path, "r+") as model:
            model["layers/0/weight"][...] = [np.zeros((channels, channels)), np.eye(channels)]
            model["layers/0/bias"][...] = 0
        return path

    return model_for
