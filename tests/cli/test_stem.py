"""When the planner gives a model a stem, and what such a model predicts."""

import tomllib

import h5py
import numpy as np
import pytest
from planned_scans import (
    SHAPE,
    balls,
    choices,
    layers_of,
    planned,
    resolved,
    scattered,
    write_scan,
    write_scans,
)
from test_long_reach import CUT


def test_only_a_smooth_target_gets_a_stem(desk):
    assert choices(desk, balls(desk))["model.stem"] != [1, 1, 1]
    write_scans(desk, lambda: desk.random.random(SHAPE) < 0.3, 2)
    assert choices(desk, planned(desk))["model.stem"] == [1, 1, 1]
    for i in range(2):
        clean = scattered(desk).astype("f4")
        desk.write(f"scans/{i}.h5", raw=clean + 0.05 * desk.random.normal(size=SHAPE), label=clean)
    assert choices(desk, planned(desk, {"task": "regress"}))["model.stem"] == [1, 1, 1]


def cells_of(h, factor):
    """(z, y, x, channel) to (z, y, x, child, channel) of the coarser grid, with zeros beyond the edge."""
    h = np.pad(h, [(0, -length % f) for length, f in zip(h.shape, (*factor, 1), strict=True)])
    z, y, x = np.array(h.shape[:3]) // factor
    h = h.reshape(z, factor[0], y, factor[1], x, factor[2], -1).transpose(0, 2, 4, 1, 3, 5, 6)
    return h.reshape(z, y, x, np.prod(factor), -1)


def voxels_of(cells, factor, shape):
    z, y, x = cells.shape[:3]
    h = cells.reshape(z, y, x, *factor, -1).transpose(0, 3, 1, 4, 2, 5, 6)
    return h.reshape(z * factor[0], y * factor[1], x * factor[2], -1)[: shape[0], : shape[1], : shape[2]]


def forward(path, raw, mask):
    """The probabilities of a multigrid model, in float64, from its file and the manual."""
    with h5py.File(path) as file:
        model = tomllib.loads(file["config"][0].decode())["model"]
    assert [model[key] for key in ("weights", "self", "norm", "activation")] == [
        "direction",
        "root",
        "none",
        "relu",
    ]
    layers = iter(layers_of(path))
    boundaries = np.broadcast_to(model["boundary"], 3)
    taps = model.get("taps") or ["zyx"] * len(model["channels"])

    def layer(h, exists, level):
        weight, bias = next(layers)
        h = h * exists
        terms = []
        for axis in sorted(map("zyx".index, taps[level])) if len(weight) > 1 else []:
            for step, edge in ((1, 0), (-1, -1)):
                terms.append(np.roll(h, step, axis))
                if boundaries[axis] == "open" or h.shape[axis] == 1:
                    np.moveaxis(terms[-1], axis, 0)[edge] = 0
        return bias + sum(term @ matrix for term, matrix in zip([*terms, h], weight, strict=True))

    def stage(h, exists, level):
        for _ in range(model["depth"]):
            h = np.maximum(layer(h, exists, level), 0) + (h if model["stage"] == "residual" else 0)
        return h

    def v_cycle(h, exists, level):
        h = stage(h, exists, level)
        if level + 1 == len(model["channels"]):
            return h
        factor = model["coarsening"][level]
        children = cells_of(exists, factor).sum(3)
        mean = cells_of(h * exists, factor).sum(3) / np.maximum(children, 1)
        coarse = v_cycle(layer(mean, children > 0, level + 1), children > 0, level + 1)
        copies = layer(coarse, children > 0, level + 1)[..., None, :].repeat(np.prod(factor), 3)
        return stage(h + voxels_of(copies, factor, h.shape), exists, level)

    cells = cells_of((raw.astype("f8") * mask)[..., None], model["stem"])
    exists = cells_of(mask[..., None], model["stem"]).any(3)
    h = np.maximum(layer(cells.reshape(*cells.shape[:3], -1), exists, 0), 0)
    scores = np.exp(voxels_of(layer(v_cycle(h, exists, 0), exists, 0), model["stem"], raw.shape))
    assert next(layers, None) is None
    return np.moveaxis(scores / scores.sum(-1, keepdims=True), -1, 0)


@pytest.mark.parametrize(
    ("shape", "spacing", "periodic"),
    [((19, 35, 181), [1, 1, 1], 1), ((7, 45, 163), [6, 1, 1], 2)],
    ids=["cubes", "thick slices"],
)
def test_a_model_with_a_stem_predicts_in_tiles_what_numpy_does(desk, shape, spacing, periodic):
    mask = desk.random.random(shape) < 0.9
    mask[:, 5:14, 41:90] = False
    write_scan(desk, "scans/a.h5", scattered(desk, shape, 6 / np.array(spacing), 30), mask=mask)
    config = planned(
        desk,
        {"mask": "mask", "normalize": "none", "spacing": spacing},
        {"boundary": ["periodic" if axis == periodic else "open" for axis in range(3)]},
        {"steps": 12, "precision": "fp32", "average_weights": False},
    )
    desk.run("train", config, "-o", "run")
    assert resolved(desk)["model"]["stem"] != [1, 1, 1]

    def predict(*tile):
        words = ("predict", "run/model.h5", "scans/a.h5", "-o", "out", "--overwrite")
        said = desk.run(*words, "--tile", ",".join(map(str, tile))).stderr
        return desk.read("out/a_predictions.h5", "predictions"), CUT in said

    whole, is_cut = predict(*shape)
    assert not is_cut
    expected = forward(desk / "run/model.h5", desk.read("scans/a.h5", "raw"), mask)
    assert expected[1, mask].std() > 0.01
    np.testing.assert_allclose(whole[:, mask], expected[:, mask], atol=2e-5)
    tiled = [predict(*tile) for tile in ((9, 19, 27), (*shape[:2], 130))]
    assert tiled[0][1]
    for probabilities, _ in tiled:
        np.testing.assert_array_equal(probabilities, whole)
