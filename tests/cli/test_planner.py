"""What the planner promises. No test depends on the widths or the patch that its rules come to."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pytest
from test_long_reach import CUT

FORMAT_1 = Path(__file__).parent / "format1"
NETWORK = ("channels", "depth", "stage", "stem", "coarsening", "taps")
FLIPS = {"flip_z", "flip_y", "flip_x"}
SHAPE = (36, 36, 36)


def ellipsoid(shape, centre, radii):
    return (((np.moveaxis(np.indices(shape), 0, -1) - centre) / radii) ** 2).sum(-1) < 1


def scattered(desk, shape=SHAPE, radii=4, count=10):
    centres = desk.random.uniform(0, shape, (count, 3))
    return np.any([ellipsoid(shape, centre, radii) for centre in centres], 0)


def write_scan(desk, name, label, shown=None, **more):
    """The image is bright where `shown` is, which is the foreground unless it is given."""
    raw = (label > 0 if shown is None else shown) + 0.2 * desk.random.normal(size=label.shape)
    desk.write(name, raw=raw.astype("f4"), label=label.astype("u1"), **more)


def write_scans(desk, label_of, count=6):
    for i in range(count):
        write_scan(desk, f"scans/{i}.h5", label_of())


def planned(desk, data=None, model=None, train=None):
    return desk.default_config({"train": "scans"} | (data or {}), model, train)


def balls(desk, count=2, **sections):
    write_scans(desk, lambda: scattered(desk), count)
    return planned(desk, **sections)


def choices(desk, config, *options):
    listed = desk.json("explain", config, *options)["choices"]
    return {choice["key"]: tomllib.loads(f"value = {choice['value']}")["value"] for choice in listed}


def resolved(desk, run="run"):
    return tomllib.loads((desk / run / "config.toml").read_text())


def network_of(config):
    return {key: config["model"].get(key) for key in NETWORK}


def layers_of(path):
    with h5py.File(path) as file:
        layers = [file[f"layers/{i}"] for i in range(len(file["layers"]))]
        return [(layer["weight"][()], layer["bias"][()]) for layer in layers]


def bits(desk, run):
    return [array.tobytes() for layer in layers_of(desk / run / "model.h5") for array in layer]


def plan_lines(text):
    return re.findall(r"plan: ((?:model|train)\.\w+) = (.+?): (.+)", text)


def test_train_and_explain_print_each_choice_with_a_reason(desk):
    config = balls(desk)
    listed = [tuple(choice.values()) for choice in desk.json("explain", config)["choices"]]
    assert plan_lines(desk.run("explain", config).stdout) == listed
    assert plan_lines(desk.run("train", config, "-o", "run").stderr) == listed
    assert all(len(reason.split()) >= 3 for _, _, reason in listed)
    chosen = choices(desk, config)
    assert chosen.keys() >= {
        *(f"model.{key}" for key in ("spacing", "channels", "depth", "stage", "stem", "coarsening")),
        *(f"train.{key}" for key in ("patch", "batch", "loss", "learning_rate", "augment", "precision")),
    }
    written = resolved(desk)
    for key, value in chosen.items():
        section, name = key.split(".")
        assert written[section][name] == value, key


@pytest.mark.parametrize(
    "given",
    [
        {
            "model.channels": [5, 7],
            "model.architecture": "multigrid",
            "train.batch": 3,
            "train.loss": "focal",
        },
        {"model.depth": 3, "model.stem": [1, 2, 1], "train.precision": "bf16"},
        {"model.coarsening": [[1, 2, 1]], "train.augment": ["blur"], "train.learning_rate": 0.00123},
        {"model.taps": ["x", "zy"], "model.stage": "plain", "train.dice_prior": [7, 9]},
        {"model.stage": "residual", "train.patch": [9, 11, 13], "train.foreground": 0.11},
    ],
    ids=lambda given: next(iter(given)),
)
def test_a_key_that_the_user_sets_wins(desk, given):
    settings = [f"--set={key}={json.dumps(value)}" for key, value in given.items()]
    said = desk.run("train", balls(desk, train={"steps": 1}), "-o", "run", *settings).stderr
    chosen = {key for key, _, _ in plan_lines(said)}
    assert chosen and not chosen & given.keys()
    written = resolved(desk)
    assert {key: written[key.split(".")[0]][key.split(".")[1]] for key in given} == given


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_the_resolved_config_repeats_the_run(desk, task):
    desk.run("train", balls(desk, data={"task": task}), "-o", "run")
    assert not plan_lines(desk.run("train", "run/config.toml", "-o", "again").stderr)
    assert resolved(desk, "again") == resolved(desk)
    assert bits(desk, "again") == bits(desk, "run")


def test_with_steps_the_plan_follows_neither_threads_nor_memory(desk):
    config = balls(desk)
    desk.run("train", config, "-o", "run", "--threads", 1)
    for options in (("--threads", 3), ("--memory", "200M")):
        desk.run("train", config, "-o", "other", "--overwrite", *options)
        assert resolved(desk, "other") == resolved(desk)
        assert bits(desk, "other") == bits(desk, "run")


def test_without_a_budget_it_picks_one_and_says_how_long_that_takes(desk):
    config = balls(desk, train={"steps": None})
    steps = next(c for c in desk.json("explain", config)["choices"] if c["key"] == "train.steps")
    assert int(steps["value"]) > 0 and re.search(r"about [1-9]\d* s", steps["reason"])
    assert "train.steps" not in choices(desk, config, "--set", "train.max_seconds=5")


def test_a_resumed_run_keeps_its_plan_when_its_time_changes(desk):
    config = balls(desk, train={"steps": None, "max_seconds": 0.3})
    desk.run("train", config, "-o", "run")
    before = resolved(desk)
    longer = ("--set", "train.max_seconds=100000")
    assert choices(desk, config, *longer)["model.channels"] != before["model"]["channels"]
    process = desk.start("train", config, "-o", "run", "--resume", *longer)
    said = next((line for line in process.stderr if "resuming after step" in line), None)
    process.terminate()
    rest = process.communicate(timeout=60)[1]
    assert said, rest
    before["train"]["max_seconds"] = 100000
    assert resolved(desk) == before


def test_start_from_takes_the_network_of_its_model(desk):
    config = balls(desk)
    odd = ["--set=model.channels=[5,7]", "--set=model.depth=3", "--set=model.stem=[1,2,1]"]
    desk.run("train", config, "-o", "first", "--set=model.architecture=multigrid", *odd)
    desk.run("train", config, "-o", "run", "--set=train.start_from=first/model.h5", "--set=train.steps=0")
    assert network_of(resolved(desk)) == network_of(resolved(desk, "first"))
    assert bits(desk, "run") == bits(desk, "first")


def test_the_runs_of_a_sweep_are_planned_as_train_plans_them(desk):
    write_scan(desk, "b.h5", scattered(desk))
    config = balls(desk, data={"validation": "b.h5"})
    with (desk / config).open("a") as file:
        file.write("\n[sweep]\ntrain.weight_decay = [0.0, 0.2]\n")
    ranking = desk.json("sweep", config, "-o", "s")["ranking"]
    assert len(ranking) == 2
    for row in ranking:
        decay = f"--set=train.weight_decay={row['values']['train.weight_decay']}"
        assert plan_lines(desk.run("train", config, "-o", "run", "--overwrite", decay).stderr)
        folder = row["runs"][0]["folder"]
        assert all(resolved(desk, folder)[part] == resolved(desk)[part] for part in ("model", "train"))
        assert bits(desk, folder) == bits(desk, "run")


@pytest.mark.parametrize("name", ["multigrid_classify", "multigrid_regress", "gcn_classify"])
@pytest.mark.parametrize("are_large", [False, True])
def test_a_resolved_config_of_the_first_release_builds_its_network(desk, name, are_large):
    """Large, smooth volumes with thick slices are those that the planner would build another network for."""
    stored = FORMAT_1 / f"{name}.h5"
    text = desk.read(stored, "config")[0].decode()
    data = tomllib.loads(text)["data"]
    for volume in ("a.h5", "b.h5"):
        shutil.copy(FORMAT_1 / volume, desk.folder)
        with h5py.File(desk / volume, "r+") as file:
            for key in list(file) if are_large else []:
                values = file.pop(key)[()]
                file[key] = values.repeat(4, -3).repeat(8, -2).repeat(8, -1)
                file[key].attrs["element_size_um"] = [6, 1, 1]
    (desk / "c.toml").write_text(text)
    files = ["--set=data.train=a.h5", *["--set=data.validation=b.h5"] * bool(data.get("validation"))]
    desk.run("train", "c.toml", "-o", "run", *files)
    built, old = desk.json("explain", "run/model.h5"), desk.json("explain", stored)
    assert (built["model"], built["nodes"]) == (old["model"], old["nodes"])
    shapes = [[weight.shape for weight, _ in layers_of(path)] for path in (desk / "run/model.h5", stored)]
    assert shapes[0] == shapes[1]


def augmentation(desk):
    return set(choices(desk, planned(desk))["train.augment"])


def test_scattered_balls_are_mirrored_and_turned(desk):
    write_scans(desk, lambda: scattered(desk))
    assert augmentation(desk) >= FLIPS | {"turn"}


def near(desk, centre):
    return ellipsoid(SHAPE, centre + desk.random.uniform(-1, 1, 3), 5)


def test_a_left_and_a_right_class_are_not_swapped(desk):
    write_scans(desk, lambda: near(desk, (17.5, 17.5, 9)) + 2 * near(desk, (17.5, 17.5, 26)))
    assert augmentation(desk) & (FLIPS | {"turn"}) == {"flip_z", "flip_y"}


def test_an_organ_on_one_side_stays_there(desk):
    write_scans(desk, lambda: near(desk, (17.5, 9, 17.5)))
    assert augmentation(desk) & (FLIPS | {"turn"}) == {"flip_z", "flip_x"}


@pytest.mark.parametrize("shift", [1, 3])
def test_a_label_that_is_shifted_against_its_image_is_not_mirrored_that_way(desk, shift):
    for i in range(6):
        shown = scattered(desk)
        write_scan(desk, f"scans/{i}.h5", np.roll(shown, shift, 0), shown)
    assert augmentation(desk) & (FLIPS | {"turn"}) == {"flip_y", "flip_x"}


def test_classes_that_differ_by_orientation_are_not_turned(desk):
    def rods():
        along_y, along_x = (scattered(desk, radii=radii, count=8) for radii in ((2, 9, 2), (2, 2, 9)))
        return np.where(along_y, 1, 2 * along_x)

    write_scans(desk, rods)
    assert augmentation(desk) & (FLIPS | {"turn"}) == FLIPS


def test_a_label_that_depends_on_a_slant_is_not_mirrored_in_its_plane(desk):
    for i in range(4):
        field = desk.random.normal(size=SHAPE)
        for axis in [0, 1, 2] * 4:
            field = field + np.roll(field, 1, axis) + np.roll(field, -1, axis)
        slant = np.gradient(np.gradient(field, axis=1), axis=2)
        desk.write(f"scans/{i}.h5", raw=field.astype("f4"), label=(slant > 0).astype("u1"))
    assert augmentation(desk) & (FLIPS | {"turn"}) == {"flip_z"}


LONG = {"steps": 5000}


def posed_pairs(desk, most_degrees):
    """Two thick classes side by side, whose pair is turned about z."""
    shape = (30, 64, 64)
    for i, angle in enumerate(np.radians(np.linspace(-most_degrees, most_degrees, 8))):
        arm = 14 * np.array([0, np.sin(angle), np.cos(angle)])
        first, second = (ellipsoid(shape, np.array(shape) / 2 + way * arm, 12) for way in (-1, 1))
        write_scan(desk, f"scans/{i}.h5", first + 2 * second)


@pytest.mark.parametrize(("most_degrees", "least", "most"), [(0, 15, 15), (45, 55, 65)])
def test_patches_are_rotated_as_far_as_the_pose_varies(desk, most_degrees, least, most):
    posed_pairs(desk, most_degrees)
    about_z, about_y, _ = choices(desk, planned(desk, train=LONG))["train.rotation"]
    assert least <= about_z <= most and about_y == 15
    assert "rotate" not in augmentation(desk)


def test_a_size_of_warps_turns_them_on_or_is_refused(desk):
    config = balls(desk, train={"rotation": 40})
    assert "rotate" in choices(desk, config)["train.augment"]
    assert "train.rotation" in desk.refusal("train", config, "-o", "run", "--set=train.augment=['noise']")


def test_a_resumed_run_keeps_the_sizes_of_its_warps(desk):
    config = balls(desk, train={"rotation": 40})
    desk.run("train", config, "-o", "run")
    before = resolved(desk)["train"]
    assert before.keys() >= {"zoom", "warp_chance", "warp_until"}
    desk.run("train", config, "-o", "run", "--resume", "--set=train.steps=5")
    assert resolved(desk)["train"] | {"steps": 3, "validate_every": 0} == before | {"validate_every": 0}


def spread(field, times):
    for axis in [0, 1, 2] * times:
        field = (field + np.roll(field, 1, axis) + np.roll(field, -1, axis)) / 3
    return field / field.std()


@pytest.mark.parametrize(
    ("fields", "flips"),
    [
        (lambda a, b: (a, spread(a, 6)), FLIPS),
        (lambda a, b: (a, np.roll(spread(a, 6), 2, 1)), {"flip_z", "flip_x"}),
        (lambda a, b: (a, spread(a, 6) + np.linspace(-1, 1, SHAPE[2])), {"flip_z", "flip_y"}),
        (lambda a, b: (np.stack([a, b]), spread(a * b, 6)), set()),
        (lambda a, b: (a, np.stack([spread(a, 6), spread(a, 9)])), set()),
    ],
    ids=["symmetric", "drifting", "sloping", "vector input", "vector target"],
)
def test_values_are_mirrored_only_where_that_keeps_their_meaning(desk, fields, flips):
    for i in range(8):
        raw, label = fields(*(spread(desk.random.normal(size=SHAPE), 1) for _ in range(2)))
        desk.write(f"scans/{i}.h5", raw=raw.astype("f4"), label=label.astype("f4"))
    chosen = choices(desk, planned(desk, {"task": "regress"}, train=LONG))
    assert set(chosen["train.augment"]) & FLIPS == flips


def test_many_tiny_volumes_do_not_shrink_the_patch_of_the_large_ones(desk):
    for i, length in enumerate([8, 8, 8, 64, 64]):
        write_scan(desk, f"scans/{i}.h5", scattered(desk, (length,) * 3))
    assert min(choices(desk, planned(desk))["train.patch"]) >= 24


def test_a_target_that_is_mostly_zero_is_fitted_by_its_mean(desk):
    def loss(floor):
        for i in range(2):
            z, y, x = np.indices(SHAPE) / 5 + i
            target = np.maximum(np.sin(z) + np.sin(y) + np.sin(x), floor)
            desk.write(f"scans/{i}.h5", raw=desk.random.normal(size=SHAPE), label=target)
        return choices(desk, planned(desk, {"task": "regress"}))["train.loss"]

    assert (loss(-np.inf), loss(0)) == ("mae", "mse")


def test_fine_tuning_keeps_the_spacing_that_its_model_works_at(desk):
    config = balls(desk)
    desk.run("train", config, "-o", "first", "--set=model.spacing=2")
    desk.run("train", config, "-o", "run", f"--set=train.start_from={desk / 'first/model.h5'}")
    assert resolved(desk)["model"]["spacing"] == [2, 2, 2]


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


def test_patches_stay_within_the_box_of_the_mask(desk):
    """A patch of the box's size is then the box, wherever its centre is drawn."""
    label = scattered(desk, (16, 16, 16), count=4)
    write_scan(desk, "box.h5", label, mask=np.ones(label.shape, "u1"))
    padded = {key: np.pad(desk.read("box.h5", key), 16) for key in ("raw", "label", "mask")}
    desk.write("padded.h5", **padded)
    for name in ("box", "padded"):
        config = planned(
            desk,
            {"train": f"{name}.h5", "mask": "mask", "normalize": "none"},
            train={"steps": 6, "patch": [16, 16, 16], "augment": [], "loss": "cross_entropy"},
        )
        desk.run("train", config, "-o", name)
    assert network_of(resolved(desk, "padded")) == network_of(resolved(desk, "box"))
    np.testing.assert_allclose(desk.metrics("padded")["loss"], desk.metrics("box")["loss"], rtol=1e-5)
