"""ONNX Runtime, given an exported model, against `predict`."""

import json
import os

import h5py
import numpy as np
import onnxruntime
import pytest
from cli.coded_models import CODED, train_coded
from numpy.testing import assert_allclose

ROUNDS = int(os.environ.get("ANISOGRID_ROUNDS", "1"))


def session_of(desk, *options, model="run/model.h5"):
    desk.run("export", model, "-o", "model.onnx", "--overwrite", *options)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(desk / "model.onnx", settings)


def assert_agree(desk, session, batches, model="run/model.h5"):
    """Each batch is a list of volumes of one shape."""
    names = {}
    for b, batch in enumerate(batches):
        for n, volume in enumerate(batch):
            names[b, n] = f"new/{b}_{n}.h5"
            desk.write(names[b, n], raw=np.float32(volume))
    keys = ["train.precision=fp32", "data.input=raw", "data.mask=", "data.axes=czyx"]
    options = ["--overwrite", *(word for key in keys for word in ("--set", key))]
    desk.run("predict", model, *names.values(), "-o", "out", "--compression", "none", *options)
    for b, batch in enumerate(batches):
        (results,) = session.run(["predictions"], {"input": np.float32(batch)})
        for n, result in enumerate(results):
            expected = desk.read(f"out/{b}_{n}_predictions.h5", "predictions")
            size = max(1, np.abs(np.nan_to_num(expected)).max())
            assert result.shape == expected.shape
            assert_allclose(result, expected, rtol=0, atol=1e-4 * size, err_msg=f"volume {n} of batch {b}")


def shake(desk):
    """A barely trained model has biases of nearly 0, and a head that hides its other layers."""
    with h5py.File(desk / "run/model.h5", "r+") as file:
        for layer in file["layers"].values():
            layer["bias"][...] = desk.random.normal(0, 0.2, layer["bias"].shape)
        layer = file[f"layers/{len(file['layers']) - 1}"]
        layer["weight"][...] = desk.random.normal(0, layer["weight"].shape[1] ** -0.5, layer["weight"].shape)


def random_model(random, case):
    def choice(*values):
        return values[random.integers(len(values))]

    model = {
        "weights": ["shared", "axis", "direction"][case % 3],
        "self": ["none", "loop", "root"][case // 3 % 3],
        "norm": ["symmetric", "mean", "relation", "none"][(case + case // 12) % 4],
        "activation": choice("relu", "leaky_relu", "gelu", "tanh"),
        "boundary": [choice("open", "periodic") for _ in range(3)],
        "dropout": choice(0, 0.1),
    }
    if choice(True, False):
        return model | {"channels": [5, 5], "dilation": [1, choice(2, 5), 3], "residual": choice(True, False)}
    return model | {
        "architecture": "multigrid",
        "channels": [5, 4, 6],
        "depth": 1,
        "stage": choice("plain", "residual"),
        "stem": choice([1, 1, 1], [1, 2, 2], [2, 2, 2], [2, 1, 1]),
        "coarsening": [choice([1, 2, 2], [2, 2, 2]), choice([2, 1, 2], [2, 2, 1])],
        "taps": [choice("zyx", "yx", "z"), "zyx", choice("zyx", "zx")],
    }


@pytest.mark.parametrize("case", range(12 * ROUNDS))
def test_networks_on_any_grid(desk, case):
    random = np.random.default_rng(case)
    head = random.choice(["softmax", "sigmoid", "linear"])
    volume = desk.labelled("a.h5")
    if head != "softmax":
        desk.write("a.h5", raw=volume["raw"], label=(volume["raw"] > 110) * (1 if head == "sigmoid" else 2.5))
    desk.train(
        data={"task": "regress" if head == "linear" else "classify", "normalize": "dataset"},
        model=random_model(random, case),
        train={"steps": 1, "loss": "bce" if head == "sigmoid" else None},
    )
    shake(desk)
    shapes = [(2, 2, 9, 8, 11), (1, 2, 1, 7, 2), (1, 2, 1, 1, 1), (1, 2, *random.integers(1, 14, 3))]
    batches = [random.normal(110, 20, shape) for shape in shapes]
    batches[0][1, 0][random.random((9, 8, 11)) < 0.3] = np.nan
    batches[0][1, 1, :5, :4] = np.inf
    assert_agree(desk, session_of(desk), batches)


def scene(random, shape):
    """Bright blobs on a noisy background, and their labels."""
    z, y, x = np.indices(shape)
    label = np.sin(z * 0.7 + random.random()) * np.sin(y * 0.4 + random.random()) * np.sin(x * 0.3) > 0.3
    return 100 + 60 * label + random.normal(0, 5, shape), label


def changed(volume, where, value):
    volume = volume.copy()
    volume[where] = value
    return volume


def odd_volumes(random, shape):
    """One for each rule of docs/normalisation.md."""
    usual, label = scene(random, shape)
    noise = random.normal(100, 5, shape)
    ramp = np.indices(shape)[2] / shape[2]

    def few(share):
        return random.random(shape) < share

    framed = np.pad(usual[:, 2:-2, 2:-2], [(0, 0), (2, 2), (2, 2)], constant_values=70)
    return [
        usual,
        usual * 40 - 900,
        usual / 50,
        usual * 1.7 + 3,
        np.round(usual / 8) * 8,
        noise,
        noise + 30 * ramp,
        np.where(ramp < 0.7, noise - 1100, usual),
        framed,
        changed(usual, ramp < 0.2, -32768),
        changed(usual, ramp > 0.9, 200),
        changed(changed(usual, ramp < 0.2, 0), ramp > 0.8, 9999),
        changed(usual, few(0.003), 1e5),
        usual + few(0.003) * random.normal(0, 1e4, shape),
        changed(usual, np.s_[2:4, 3:6, 3:6], random.normal(3000, 100, (2, 3, 3))),
        changed(usual, np.s_[2:4, 3:5, 3:5], 1e6),
        changed(changed(usual, ~few(0.1), 0), few(0.004), 1e7),
        100 + random.lognormal(2, 2, shape),
        changed(usual, ~few(0.01), 0),
        changed(usual, ~few(0.02), np.nan),
        changed(usual, ramp < 0.4, np.nan),
        label * 255.0,
        changed(label + 1.0, ramp < 0.1, -500),
        changed(few(0.002) * 7.0, few(0.002), 3),
        random.poisson(0.5, shape),
        np.full(shape, 123.4),
        changed(np.zeros(shape), (1, 2, 3), 50),
        changed(np.full(shape, np.nan), (1, 2, 3), 50),
    ]


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize(
    ("normalize", "task", "gains", "own_scale"),
    [
        ("robust", "classify", [1, 1, 1, 1], ["if unlike", "if unlike"]),
        ("robust", "classify", [1, 3, 10, 40], ["always", "if unlike"]),
        ("robust", "regress", [1, 1, 1, 1], ["never", "never"]),
        ("robust", "regress", [1, 10, 50, 200], ["always", "never"]),
        ("volume", "regress", [1], None),
        ("percentile", "regress", [1], None),
        ("peak", "regress", [1], None),
        ("none", "regress", [1], None),
    ],
)
def test_normalisation_of_odd_volumes(desk, normalize, task, gains, own_scale, seed):
    random = np.random.default_rng(seed)
    for i, gain in enumerate(gains):
        raw, label = scene(random, (10, 24, 30))
        desk.write(f"train/{i}.h5", raw=np.float32([raw * gain, label]), label=label * 1)
    data = {"task": task, "train": "train", "normalize": normalize}
    desk.train(data=data, model={"channels": [], "weights": "shared"}, train={"steps": 1})
    # Each output shows one channel as the network sees it.
    with h5py.File(desk / "run/model.h5", "r+") as file:
        weight = file["layers/0/weight"]
        weight[...] = [
            np.zeros(weight.shape[1:]),
            [[0.3, -0.2], [0.4, 0.1]] if task == "classify" else [[1], [1]],
        ]
    session = session_of(desk)
    assert json.loads(session.get_modelmeta().custom_metadata_map["own_scale"]) == own_scale
    batches = []
    for shape in [(10, 24, 31), tuple(random.integers(6, 12, 3))]:
        volumes = odd_volumes(random, shape)
        mask = scene(random, shape)[1]
        batches.append(
            [[volume, mask] for volume in volumes] + [[volumes[0], volume] for volume in volumes[20:]]
        )
    assert_agree(desk, session, batches)
    assert np.isnan(session.run(None, {"input": np.full((1, 2, 3, 4, 5), np.nan, "f4")})[0]).all()


@pytest.mark.parametrize(
    "name", ["format1/gcn_regress", "format1/multigrid_classify", "format2/multigrid_regress"]
)
def test_stored_models(desk, name):
    folder = os.path.join(os.path.dirname(__file__), "../cli")
    model = f"{folder}/{name}.h5"
    channels = desk.json("inspect", model)["inputs"]
    assert_agree(
        desk, session_of(desk, model=model), [desk.random.normal(size=(1, channels, 7, 9, 8))], model
    )


def test_metadata_is_what_inspect_gives(desk):
    desk.labelled("a.h5", labels=(0, 4, 7))
    desk.train(data={"spacing": [3, 1, 1]})
    stated = [
        "--set",
        'data.class_names={ 4 = "Leber, \\"groß\\"" }',
        "--set",
        "predict.clean_up={ 7 = 0.5 }",
    ]
    stated += ["--set", "data.orientation=LPS"]
    session = session_of(desk, *stated)
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata.pop("normalizes")
    assert metadata.items() <= desk.json("inspect", "run/model.h5", *stated).items()
    assert metadata["classes"] == [0, 4, 7]
    assert metadata["class_names"] == {"4": 'Leber, "groß"'}
    assert metadata["spacing"] == [3, 1, 1]
    assert metadata["orientation"] == "LPS"
    assert metadata["clean_up"]["7"] == 0.5
    assert [(port.name, port.shape) for port in session.get_inputs()] == [("input", ["N", 2, "Z", "Y", "X"])]


def test_without_normalisation_the_metadata_has_the_scale(desk):
    raw = desk.labelled("a.h5")["raw"][None]
    desk.train(data={"normalize": "robust"})
    session = session_of(desk, "--no-normalization")
    metadata = session.get_modelmeta().custom_metadata_map
    offset, scale = (
        np.reshape(json.loads(metadata[key]), (2, 1, 1, 1)) for key in ("input_offset", "input_scale")
    )
    low, high = np.transpose(json.loads(metadata["input_bounds"])).reshape(2, 2, 1, 1, 1)
    (result,) = session.run(None, {"input": np.float32(np.clip((raw - offset) / scale, low, high))})
    assert_allclose(result[0], desk.predict("a.h5"), atol=1e-4)


def test_nothing_is_replaced_unasked(desk):
    desk.labelled("a.h5")
    desk.train()
    desk.run("export", "run/model.h5", "-o", "a.onnx")
    assert "--overwrite" in desk.refusal("export", "run/model.h5", "-o", "a.onnx")
    assert ".onnx" in desk.refusal("export", "run/model.h5", "-o", "a.h5", "--overwrite")
    assert "not an anisogrid model" in desk.refusal("export", "a.h5", "-o", "b.onnx")


@pytest.mark.parametrize("case", CODED)
def test_logarithms_differences_and_floors_are_in_the_graph(desk, case):
    batch, expected = train_coded(desk, case)
    session = session_of(desk)
    assert_allclose(session.run(None, {"input": batch})[0], expected, rtol=1e-4, atol=1e-4)
    if case == "log forecast":
        batch[0, 1, 0, 0, :2] = 0, -1
        (result,) = session.run(None, {"input": batch[:1]})
        assert np.isnan(result[..., 0, :2]).all() and np.isnan(result).sum() == 4
    if case in ("log", "poisson", "no present"):
        session_of(desk, "--no-normalization")
    else:
        assert "file's units" in desk.refusal("export", "run/model.h5", "-o", "b.onnx", "--no-normalization")


def test_the_card_tells_each_input_channel(desk):
    def column(key):
        return [channel[key] for channel in card["input_channels"]]

    train_coded(desk, "forecast")
    card = desk.json("inspect", "run/model.h5")
    assert all(card[key] == CODED["forecast"][key] for key in ("history", "scalars", "clock", "differences"))
    assert column("name")[:10] == [
        "field 0",
        *["field 1", "field 2"] * 3,
        "reynolds",
        "gravity",
        "sin(hour_of_day)",
    ]
    assert column("kind") == ["field"] * 7 + ["scalar"] * 2 + ["clock"] * 4
    assert column("lag")[:8] == [0, 2, 2, 0, 0, 1, 1, 0]
    assert column("output")[:8] == [None, 0, 1, 0, 1, 0, 1, None]
    assert column("minus")[:8] == [None, 3, 4, None, None, 3, 4, None]
    text = desk.run("inspect", "run/model.h5", "--set", "predict.non_negative=[1]").stdout
    for words in (
        "2, 0, 1 steps back",
        "field 1 at t-2 minus field 1 had",
        "the change",
        "1 is never below 0",
    ):
        assert words in text

    data = CODED["log forecast"] | {"task": "regress", "axes": "tcyx", "input": "u", "history": [1, 2]}
    desk.train("other", data=data)
    card = desk.json("inspect", "other/model.h5")
    assert (column("name"), column("logarithm")) == (["u[0]", "u[1]"] * 2, [True] * 4)
