import copy
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from cli.coded_models import CODED, train_coded
from edge_lists import assert_near, assert_same_gradients

from anisogrid.torch import from_model

V_CYCLE = {"architecture": "multigrid", "channels": [8, 12, 20], "depth": 1, "self": None}
CASES = {
    "gcn": ({}, {"channels": [6, 6], "residual": True, "dilation": [1, 2, 1], "dropout": 0.1}),
    "multigrid": ({"normalize": "percentile"}, V_CYCLE | {"boundary": ["open", "periodic", "open"]}),
    "stem": (
        {"mask": "mask", "normalize": "volume"},
        V_CYCLE | {"stem": [1, 2, 2], "taps": ["yx", "zyx", "zyx"], "activation": "gelu", "bias": False},
    ),
    "regression": ({"task": "regress", "target": "field", "mask": "mask"}, V_CYCLE | {"stage": "plain"}),
}


def train(desk, data, model):
    shape = (9, 14, 11)
    mask = desk.random.random(shape) < 0.7
    volume = desk.labelled("a.h5", shape, mask=mask, field=desk.random.normal(50, 7, shape).astype("f4"))
    desk.train(data=data, model=model, train={"precision": "fp32"})
    return volume


@pytest.mark.parametrize("case", CASES)
def test_a_module_computes_what_predict_does(case, desk, device):
    data, model = CASES[case]
    volume = train(desk, data, model)
    module = from_model(desk / "run/model.h5").to(device)
    # The second is on another scale, and has a hot voxel and a missing one.
    raws = np.stack([volume["raw"], volume["raw"][:, ::-1] * 20 + 3000])
    raws[1, 0, 4, 5, 6], raws[1, 1, 2, 3, 4] = 1e7, np.nan
    mask = torch.tensor(volume["mask"], device=device) if "mask" in data else None
    output = module(torch.tensor(raws, device=device), mask).detach().cpu()
    for raw, ours in zip(raws, output, strict=True):
        desk.write("new.h5", raw=raw, mask=volume["mask"])
        expected = torch.tensor(desk.predict("new.h5", "--device", "cpu")).view(ours.shape)
        predicted = ours.softmax(0) if module.head == "softmax" else ours
        assert_near(torch.where(expected.isnan(), 0, predicted), expected.nan_to_num(), 1e-4)
        assert not ours[expected.isnan()].any()


def test_padding_is_read_as_predict_reads_it(desk):
    raw = train(desk, {}, {})["raw"].astype("i2")
    raw[:, :, :4] = -32768
    desk.write("new.h5", raw=raw)
    assert "read as background" in desk.run("predict", "run/model.h5", "new.h5", "-o", "out").stderr
    ours = from_model(desk / "run/model.h5")(torch.tensor(raw)[None])[0].softmax(0)
    assert_near(ours, torch.tensor(desk.predict("new.h5", "--device", "cpu")), 1e-4)


def test_a_module_has_the_files_weights_and_can_be_trained_and_compiled(desk):
    volume = train(desk, *CASES["stem"])
    module = copy.deepcopy(from_model(desk / "run/model.h5"))
    with h5py.File(desk / "run/model.h5") as file:
        assert len(module.network.layers) == len(file["layers"])
        for i, layer in enumerate(module.network.layers):
            assert np.array_equal(layer.weight.detach(), file[f"layers/{i}/weight"])
    x, mask = torch.tensor(volume["raw"])[None].requires_grad_(), torch.tensor(volume["mask"])
    compiled = torch.compile(module.network, fullgraph=True, backend="aot_eager")
    assert_same_gradients(compiled(*module.normalize(x, mask)), module(x, mask), [x, *module.parameters()])


@pytest.mark.parametrize("name", ["gcn_classify", "gcn_regress", "multigrid_classify", "multigrid_regress"])
def test_models_of_format_1_load(name, desk):
    folder = Path(__file__).parents[1] / "cli/format1"
    module = from_model(folder / f"{name}.h5")
    raw = desk.random.normal(size=(module.network.layers[0].in_channels, 6, 7, 9)).astype("f4")
    desk.write("new.h5", raw=raw, mask=np.ones(raw.shape[1:], "u1"))
    files = desk.json(
        "predict", folder / f"{name}.h5", "new.h5", "-o", "out", "--device", "cpu", "--set", "data.input=raw"
    )["files"]
    ours = module(torch.tensor(raw)[None])[0]
    expected = torch.tensor(desk.read(files[0]["output"], "predictions")).view(ours.shape)
    assert_near(ours.softmax(0) if module.head == "softmax" else ours, expected, 1e-4)


@pytest.mark.parametrize("case", CODED)
def test_logarithms_differences_and_floors_are_in_the_module(case, desk, device):
    batch, expected = train_coded(desk, case)
    module = from_model(desk / "run/model.h5").to(device)
    x = torch.tensor(batch, device=device, requires_grad=True)
    output = module(x)
    np.testing.assert_allclose(output.detach().cpu(), np.nan_to_num(expected), rtol=1e-4, atol=1e-4)
    for gradient in torch.autograd.grad(output.sum(), [x, *module.parameters()]):
        assert gradient.isfinite().all() and gradient.any()
    with pytest.raises(ValueError, match="counting any history"):
        module(x[:, 1:])
    if case == "log forecast":
        with pytest.raises(ValueError, match="needs values over 0"):
            module(x - 1)
