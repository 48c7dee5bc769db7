"""init finds the layouts in which simulators store their results, or asks."""

import re
import shlex
import tomllib

import h5py
import numpy as np
import pytest
import xarray
from scipy import ndimage

QUICK = ("--set=train.steps=1", "--set=model.architecture=gcn")


def decided(desk, *words):
    """The keys that init writes, and their text, once train has taken them."""
    desk.run("init", *words, "-o", "c.toml", "--overwrite")
    desk.run("train", "c.toml", "-o", "run", "--overwrite", *QUICK)
    text = (desk / "c.toml").read_text()
    config = tomllib.loads(text)
    return config["data"] | config["model"], text


def noise(desk, *shape):
    return desk.random.normal(size=shape).astype("f4")


def roles(config):
    return config.get("axes"), config["input"], config["target"], config.get("lead")


def write_well(desk, name, grid, reynolds, samples=3, steps=3):
    """Its first axis is periodic, and it has as many samples as steps."""
    axes = ["x", "y", "z"][: len(grid)]
    (desk / name).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(desk / name, "w") as file:

        def add(name, values, by_sample=False, in_time=False):
            file[name] = values
            file[name].attrs.update(sample_varying=by_sample, time_varying=in_time)

        file.attrs.update(n_spatial_dims=len(grid), n_trajectories=samples, Re=reynolds, gamma=1.4)
        file.attrs["simulation_parameters"] = ["Re", "gamma"]
        add("dimensions/time", np.arange(steps) / 4)
        file["dimensions"].attrs["spatial_dims"] = axes
        for axis, length in zip(axes, grid, strict=True):
            add(f"dimensions/{axis}", np.linspace(0, 1, length))
            condition = file.create_group(f"boundary_conditions/{axis}_ends")
            condition.attrs.update(associated_dims=[axis], bc_type="PERIODIC" if axis == "x" else "WALL")
            condition["mask"] = np.arange(length) % (length - 1) == 0
        obstacle = file.create_group("boundary_conditions/obstacle")
        obstacle.attrs.update(associated_dims=axes, bc_type="WALL")
        obstacle["mask"] = noise(desk, *grid) > 0
        add("scalars/Re", np.float32(reynolds))
        add("scalars/gamma", np.float32(1.4))
        add("scalars/heating", noise(desk, samples), by_sample=True)
        add("t0_fields/pressure", noise(desk, samples, steps, *grid), True, True)
        add("t0_fields/mask", (noise(desk, samples, *grid) > 0).astype("f4"), by_sample=True)
        add("t0_fields/tide", noise(desk, steps, *grid), in_time=True)
        add("t1_fields/velocity", noise(desk, samples, steps, *grid, len(grid)), True, True)
        add("t2_fields/stress", noise(desk, samples, steps, *grid, len(grid), len(grid)), True, True)


@pytest.mark.parametrize(
    ("grid", "axes", "boundary"),
    [((6, 5), "ntyxc", ["open", "periodic", "open"]), ((4, 4, 4), "ntzyxc", ["periodic", "open", "open"])],
)
def test_the_well(desk, grid, axes, boundary):
    for name, reynolds in ("train/a", 100), ("train/b", 200), ("valid/a", 100):
        write_well(desk, f"data/{name}.hdf5", grid, reynolds)
    config, text = decided(desk, "data")
    state = ["t0_fields/pressure", "t1_fields/velocity", "t2_fields/stress"]
    assert roles(config) == (axes, [*state, "t0_fields/tide", "t0_fields/mask"], state, 1)
    assert config["scalars"] == ["scalars/Re", "scalars/heating"]
    assert config["boundary"] == boundary and "mask" not in config
    assert "# history = [0, 1]" in text
    assert "3 samples of 3 time steps" in desk.run("inspect", "data/train/a.hdf5").stdout


@pytest.mark.parametrize(
    ("grid", "names", "axes"),
    [
        ((8,), ["tensor"], "ntx"),
        ((6, 6), ["Vx", "Vy", "density", "pressure"], "ntyx"),
        ((4, 4, 4), ["Vx", "Vy", "Vz", "density", "pressure"], "ntzyx"),
    ],
)
def test_fields_beside_coordinates_are_forecast(desk, grid, names, axes):
    coordinates = {f"{axis}-coordinate": np.arange(n) / n for axis, n in zip("xyz", grid, strict=False)}
    fields = {name: noise(desk, 5, 4, *grid) for name in names}
    desk.write("a.hdf5", **fields, **coordinates, **{"t-coordinate": np.arange(5.0)})
    assert roles(decided(desk, "a.hdf5")[0]) == (axes, names, names, 1)


def test_a_steady_solution_beside_its_coefficient_is_a_surrogate(desk):
    coordinates = {f"{axis}-coordinate": np.arange(6) / 6 for axis in "xy"}
    desk.write("a.hdf5", nu=noise(desk, 7, 6, 6), tensor=noise(desk, 7, 1, 6, 6), **coordinates)
    assert roles(decided(desk, "a.hdf5")[0]) == ("ncyx", ["nu"], ["tensor"], None)


@pytest.mark.parametrize("options", [(), ("--input", "*/data", "--set", "data.history=[0,1]")])
def test_a_group_for_each_seed(desk, options):
    datasets = {}
    for seed in ("0000", "0001", "0002"):
        datasets[f"{seed}/data"] = noise(desk, 4, 6, 5, 2)
        datasets |= {
            f"{seed}/grid/{axis}": np.arange(n) / n for axis, n in zip("txy", (4, 6, 5), strict=True)
        }
    desk.write("a.h5", **datasets)
    config, _ = decided(desk, "a.h5", *options)
    assert roles(config) == ("tyxc", ["*/data"], ["*/data"], 1)
    assert config.get("history") == ([0, 1] if options else None)
    shown = desk.run("inspect", "a.h5").stdout
    assert shown.count("2 channels of 1x6x5") == 1 and "3 groups" in shown
    assert len(desk.json("inspect", "a.h5")["datasets"]) == len(datasets)


def test_times_for_each_trajectory_and_a_constant_force(desk):
    fields = {"velocity": (3, 4, 6, 6, 2), "particles": (3, 4, 6, 6, 1), "force": (3, 6, 6, 2)}
    times = np.tile(np.arange(4.0), (3, 1))
    desk.write("a.h5", t=times, **{name: noise(desk, *shape) for name, shape in fields.items()})
    config, text = decided(desk, "a.h5")
    assert roles(config) == ("ntyxc", ["particles", "velocity", "force"], ["particles", "velocity"], 1)
    assert "scalars" not in text


def test_a_constant_vector_field_beside_one_series(desk):
    desk.write("a.h5", time=np.arange(7.0), dye=noise(desk, 7, 5, 6), wind=noise(desk, 5, 6, 2))
    assert roles(decided(desk, "a.h5")[0]) == ("tyxc", ["dye", "wind"], ["dye"], 1)


@pytest.mark.parametrize("groups", [("anna", "ben", "cleo"), ("cases/9", "cases/10")])
def test_groups_with_the_usual_names(desk, groups):
    datasets = {}
    for group in groups:
        raw = noise(desk, 4, 5, 6)
        datasets |= {f"{group}/raw": raw, f"{group}/label": raw > 0}
    desk.write("a.h5", **datasets)
    star = "cases/*" if "/" in groups[0] else "*"
    assert roles(decided(desk, "a.h5")[0]) == (None, [f"{star}/raw"], [f"{star}/label"], None)
    one = (f"{groups[0]}/raw", f"{groups[0]}/label")
    assert decided(desk, "a.h5", "--input", one[0], "--target", one[1])[0]["input"] == [one[0]]


@pytest.mark.parametrize("lengths", [{"train": 8, "test": 8}, {"s0": 8, "s1": 4}, {"ch0": 8, "ch1": 8}])
def test_splits_levels_and_channels_are_no_samples(desk, lengths):
    names = ("raw", "label")
    desk.write("a.h5", **{f"{g}/{name}": noise(desk, n, n, n) for g, n in lengths.items() for name in names})
    assert "--input NAME" in desk.refusal("init", "a.h5", "-o", "c.toml")


def test_variables_in_time_are_forecast_unless_one_is_the_target(desk):
    def write(name, first):
        fields = {name: ((first, "lat", "lon"), noise(desk, 6, 4, 5)) for name in ("t2m", "rain")}
        fixed = {"ground": (("lat", "lon"), noise(desk, 4, 5)), "sun": (first, noise(desk, 6))}
        xarray.Dataset(fields | fixed).to_netcdf(desk / name)

    write("a.nc", "time")
    config, text = decided(desk, "a.nc")
    assert roles(config) == (None, ["rain", "t2m", "ground"], ["rain", "t2m"], 1)
    assert '# scalars = ["sun"]' in text
    assert roles(decided(desk, "a.nc", "--target", "rain")[0]) == (None, ["t2m"], ["rain"], None)
    write("b.nc", "sample")
    assert "--input NAME" in desk.refusal("init", "b.nc", "-o", "d.toml")


@pytest.mark.parametrize("name", ["a.h5", "a.npy"])
def test_five_nameless_axes_are_asked_about(desk, name):
    values = noise(desk, 3, 4, 40, 5, 2)
    desk.write("a.h5", u=values)
    np.save(desk / "a.npy", values)
    answers = re.findall(r"^  (--.*?)  +if", desk.refusal("init", name, "-o", "c.toml"), re.MULTILINE)
    assert "--axes ntyxc" in answers and "--axes ntcyx" not in answers
    for answer in answers:
        if "t" in answer.split()[1] and answer.split()[1].endswith("c"):
            config, _ = decided(desk, name, *shlex.split(answer))
            assert (config["input"], config["lead"]) == (config["target"], 1)


def test_a_history_makes_a_forecast_of_numbered_files(desk):
    for i in range(3):
        np.save(desk / f"r{i}.npy", noise(desk, 5, 4, 4))
    config, _ = decided(desk, ".", "--axes", "tyx", "--set", "data.history=[0,1]")
    assert roles(config) == ("tyx", ["{case}"], ["{case}"], 1)


def test_a_file_with_millions_of_volumes_is_sampled(desk):
    desk.write("a.h5", x=np.arange(1024.0), t=np.arange(201.0))
    with h5py.File(desk / "a.h5", "r+") as file:
        file.create_dataset("u", (10_000, 201, 1024), "f4", chunks=(1, 1, 1024), fillvalue=0.37)
    text = desk.run("init", "a.h5", "-o", "c.toml").stdout
    assert "10000 samples of 201 time steps" in text and "the last 2000 of 10000 samples" in text


def test_a_number_for_each_sample_is_suggested_unless_it_is_a_known_parameter(desk):
    for i in range(3):
        desk.write(f"set/{i}.h5", raw=noise(desk, 4, 5, 6), label=noise(desk, 4, 5, 6), drag=i / 7)
        with h5py.File(desk / f"set/{i}.h5", "r+") as file:
            file.attrs.update(seed=i, angle=10 * i, length=2)
    config, text = decided(desk, "set")
    assert "scalars" not in config and '# scalars = ["drag", "angle"]' in text
    for i in range(3):
        with h5py.File(desk / f"set/{i}.h5", "r+") as file:
            file["raw"].attrs["viscosity"] = i + 1
    assert decided(desk, "set")[0]["scalars"] == ["viscosity"]
    assert decided(desk, "set", "--set", "data.scalars=angle")[0]["scalars"] == ["angle"]


def test_only_a_target_that_spans_decades_gets_the_logarithm(desk):
    smooth = ndimage.gaussian_filter(noise(desk, 16, 16, 16), 1, mode="wrap")
    smooth /= smooth.std()
    arch = np.prod(np.sin(np.pi * (np.indices(smooth.shape) + 0.5) / 16), axis=0)
    targets = {"tail": np.exp(2 * smooth), "rocks": 10 ** (3 * np.tanh(9 * smooth + 3) - 12), "arch": arch}
    targets |= {"narrow": np.exp(smooth / 2), "zeros": np.exp(2 * smooth) * (smooth > -2)}
    desk.write("a.h5", raw=smooth, **{name: 0.37 * values for name, values in targets.items()})
    for name in targets:
        desk.run("init", "a.h5", "--target", name, "--task", "regress", "-o", f"{name}.toml")
        text = (desk / f"{name}.toml").read_text()
        assert ('\ntarget_transform = "log"' in text) == ("decades" in text) == (name in ("tail", "rocks"))
    for transform in ("none", "log"):
        options = ("--target", "tail", "--set", f"data.target_transform={transform}")
        config, _ = decided(desk, "a.h5", *options)
        assert (config["task"], config["target_transform"]) == ("regress", transform)
