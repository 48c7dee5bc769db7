import json
import os
import re
import shutil
import signal
import subprocess
import time
import tomllib

import h5py
import numpy as np
import pytest
from conftest import PROGRAM

pytestmark = pytest.mark.skipif(
    not shutil.which("mpirun") or not os.path.exists(os.path.dirname(PROGRAM) + "/libanisogrid_mpi.so"),
    reason="needs mpirun and a build with MPI",
)

# Open MPI's settings for more ranks than cores in a container, and for a start that probes no networks.
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^openib,ofi,tcp,uct",
    "ASAN_OPTIONS": "detect_leaks=0",
}


def start(desk, ranks, *words):
    command = ["mpirun", "-n", str(ranks), desk.program, *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen(command, cwd=desk.folder, env=os.environ | SETTINGS, text=True, **pipes)


def finish(process, status=0):
    out, err = process.communicate(timeout=120)
    assert process.returncode == status, err
    return out, err


def mpi_json(desk, ranks, *words, status=0):
    return json.loads(finish(start(desk, ranks, *words, "--json"), status)[0])


def only_message(desk, ranks, *words, status=2):
    (message,) = [
        line for line in finish(start(desk, ranks, *words), status)[1].splitlines() if "anisogrid:" in line
    ]
    return message


def contents(path):
    with h5py.File(path) as file:
        return {name: file[name][()] for name in file} | {"digest": file.attrs["input_digest"]}


def assert_close(actual, expected):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected:
            assert_close(actual[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair)
    else:
        assert actual == (pytest.approx(expected, rel=1e-5) if isinstance(expected, float) else expected)


def smooth_run(desk, files, **train):
    for i in range(files):
        desk.labelled(f"set/{i}.h5", (8, 9, 10 + i % 3))
    data = {"train": "set", "validation_fraction": 0.3, "normalize": "percentile"}
    model = {
        "architecture": "multigrid",
        "channels": [4, 6],
        "depth": 1,
        "activation": "tanh",
        "dropout": 0.1,
    }
    train = {
        "steps": 12,
        "patch": [6, 6, 6],
        "optimizer": "sgd",
        "momentum": 0.9,
        "learning_rate": 0.1,
    } | train
    return desk.default_config(data, model, train)


@pytest.mark.parametrize("files", [2, 9])
def test_ranks_find_the_same_default_scale_as_one_process(desk, files):
    for i in range(files):
        volume = desk.labelled("a.h5", (70, 70, 70) if files == 2 else (14, 15, 16))
        volume["raw"][1] *= 5**i
        volume["raw"][:, 3, 3, 3] = 1e12
        desk.write(f"set/{i}.h5", **volume)
    config = desk.config({"train": "set"}, train={"steps": 0, "batch": 2})
    mpi_json(desk, 2, "train", config, "-o", "run")
    desk.run("train", config, "-o", "alone", "--threads", "1")
    assert (desk / "run/model.h5").read_bytes() == (desk / "alone/model.h5").read_bytes()


def batch_of_run(desk):
    return tomllib.loads((desk / "run/config.toml").read_text())["train"]["batch"]


@pytest.mark.parametrize(("ranks", "batch", "files"), [(2, None, 9), (3, 5, 1)])
def test_ranks_train_as_one_process_does(desk, ranks, batch, files):
    config = smooth_run(desk, files, batch=batch)
    spread = mpi_json(desk, ranks, "train", config, "-o", "run")
    assert batch_of_run(desk) == batch if batch else batch_of_run(desk) % ranks == 0
    alone = desk.json("train", config, "-o", "alone", "--set", f"train.batch={batch_of_run(desk)}")
    assert (desk / "run/config.toml").read_text() == (desk / "alone/config.toml").read_text()
    np.testing.assert_allclose(desk.metrics()["loss"], desk.metrics("alone")["loss"], rtol=1e-5)
    assert spread["validation"]["confusion"] == alone["validation"]["confusion"]
    weights = [desk.read(f"{run}/checkpoint.h5", "state/weights") for run in ("run", "alone")]
    np.testing.assert_allclose(*weights, atol=1e-5)


def test_a_signal_to_any_rank_saves_and_the_run_resumes_on_other_ranks(desk):
    # The planner would choose these by the number of steps, which differs between the two runs.
    planned = {"learning_rate": 1e-3, "precision": "fp32", "augment": ["shift", "gain", "gamma", "noise"]}
    config = smooth_run(desk, 2, steps=10**6, schedule="constant", validate_every=10**5, **planned)
    process = start(desk, 3, "train", config, "-o", "run")
    while not (desk / "run/metrics.csv").exists() or (desk / "run/metrics.csv").read_text().count("\n") < 2:
        assert process.poll() is None
        time.sleep(0.01)
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
        os.kill(int(children.read().split()[-1]), signal.SIGTERM)
    finish(process, 128 + signal.SIGTERM)
    steps = ("--set", f"train.steps={len(desk.metrics()) + 10}")
    batch = batch_of_run(desk)
    assert batch % 3 == 0
    mpi_json(desk, 2, "train", config, "-o", "run", "--resume", *steps)
    desk.run("train", config, "-o", "alone", "--set", f"train.batch={batch}", *steps)
    np.testing.assert_allclose(desk.metrics()["loss"], desk.metrics("alone")["loss"], rtol=1e-4)


def test_rank_0_ends_a_run_over_time(desk):
    result = mpi_json(desk, 2, "train", smooth_run(desk, 2, steps=None, max_seconds=0.3), "-o", "run")
    assert result["steps"] == len(desk.metrics()) > 0


@pytest.mark.parametrize(("ranks", "task"), [(2, "classify"), (3, "regress")])
def test_files_and_tiles_are_spread_and_give_the_same_results(desk, ranks, task):
    for i in range(7):
        desk.labelled(f"set/{i}.h5", (4, 5, 6 + i))
    shape = (30, 80, 70)
    desk.labelled(
        "set/large.h5",
        shape,
        raw=np.where(desk.random.random((2, *shape)) < 0.99, desk.random.random((2, *shape)), np.nan),
    )
    desk.write(
        "set/series.h5",
        raw=desk.random.random((40, 2, 9, 10, 11)),
        label=desk.random.integers(3, size=(40, 9, 10, 11)),
    )
    with h5py.File(desk / "set/series.h5", "r+") as file:
        file["raw"].dims[0].label = "t"
    desk.run(
        "train",
        desk.default_config(
            {"task": task, "train": "set/0.h5", "normalize": "volume"},
            {"architecture": "multigrid", "channels": [4, 4]},
        ),
        "-o",
        "run",
    )
    (desk / "set/broken.h5").write_text("no")
    words = ("run/model.h5", "set", "--tile", "16,32,32")
    spread = mpi_json(desk, ranks, "predict", *words, "-o", "spread", status=2)
    desk.run("predict", *words, "-o", "alone", status=2)
    assert ([file["file"] for file in spread["failed"]], len(spread["files"])) == (["set/broken.h5"], 9)
    assert sorted(os.listdir(desk / "spread")) == sorted(os.listdir(desk / "alone"))
    for name in os.listdir(desk / "alone"):
        np.testing.assert_equal(contents(desk / "spread" / name), contents(desk / "alone" / name))
    (desk / "set/broken.h5").unlink()
    assert_close(
        mpi_json(desk, ranks, "evaluate", *words, "--report", "page.html"), desk.json("evaluate", *words)
    )
    assert all(
        file["skipped"]
        for file in mpi_json(desk, ranks, "predict", *words, "-o", "alone", "--skip-existing")["files"]
    )


def test_a_damaged_chunk_of_a_shared_volume_fails_that_file_alone(desk):
    desk.labelled("a.h5")
    desk.train()
    with h5py.File(desk / "large.h5", "w") as file:
        raw = file.create_dataset(
            "raw", data=desk.random.random((2, 96, 64, 64)), chunks=(2, 32, 64, 64), compression=1
        )
        raw.id.write_direct_chunk((0, 32, 0, 0), b"not gzip")
    result = mpi_json(
        desk, 2, "predict", "run/model.h5", "large.h5", "a.h5", "-o", "out", "--tile", "32,32,32", status=2
    )
    assert "damaged" in result["failed"][0]["error"]
    assert os.listdir(desk / "out") == ["a_predictions.h5"]


def test_an_error_on_any_rank_is_one_message(desk):
    config = smooth_run(desk, 2)
    assert "each of the 3 ranks" in only_message(
        desk, 3, "train", config, "-o", "run", "--set", "train.batch=2"
    )
    assert "cannot make" in only_message(desk, 2, "train", config, "-o", "c.toml/run")
    diverging = ("--set", "train.learning_rate=1e38", "--set", "model.activation=relu")
    assert "not finite" in only_message(desk, 2, "train", config, "-o", "run", *diverging, status=1)
    desk.run("train", config, "-o", "run", "--overwrite")
    # Only the rank that has the smaller file finds that its writes fail.
    (desk / "out").mkdir()
    os.mkfifo(desk / "out/.0_predictions.h5.partial")
    assert "rank 1: cannot write" in only_message(
        desk, 2, "predict", "run/model.h5", "set", "-o", "out", status=1
    )


def test_other_commands_run_once(desk):
    assert (
        len(finish(start(desk, 2, "generate", "-o", "rock", "--shape", "4,4,4"))[0].split("rock_4.h5")) == 2
    )


def test_a_sweep_spreads_its_runs(desk):
    config = smooth_run(desk, 2, steps=3)
    with open(desk / config, "a") as file:
        file.write('\n[sweep]\n"train.learning_rate" = [0.01, 0.1, 1e38]\nseeds = [0, 1]\n')
    spread = mpi_json(desk, 2, "sweep", config, "-o", "spread", status=1)
    alone = json.loads(desk.run("sweep", config, "-o", "alone", "--json", status=1).stdout)
    assert (spread["finished"], spread["failed"]) == (4, 2)
    assert [row["mean"] for row in spread["ranking"]] == [row["mean"] for row in alone["ranking"]]


# Open MPI then starts as a job of one process, and without a daemon.
SINGLETON = SETTINGS | {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_btl": "self"}


@pytest.mark.parametrize(
    "launcher",
    [
        {"PMI_SIZE": "3", "PMI_RANK": "0"},
        {"MV2_COMM_WORLD_SIZE": "2", "MV2_COMM_WORLD_RANK": "1"},
        {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"},
        {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "2", "SLURM_PTY_PORT": "40000"},
    ],
)
def test_a_launcher_that_mpi_does_not_know_is_refused(desk, launcher):
    desk.labelled("a.h5")
    words, env = ("train", desk.config(), "-o", "run"), os.environ | SINGLETON | launcher
    assert next(iter(launcher)) in desk.run(*words, env=env, status=2).stderr
    assert not (desk / "run").exists()
    desk.run(*words, env=env | {"ANISOGRID_MPI": "0"})


@pytest.mark.parametrize(
    "place",
    [
        {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "4", "SLURM_PROCID": "0"},
        {"SLURM_NTASKS": "4", "SLURM_STEP_NUM_TASKS": "1", "SLURM_PROCID": "0"},
        {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "40000"},
    ],
    ids=["batch script", "step of one task", "interactive shell"],
)
def test_a_plain_run_in_an_allocation_of_many_tasks_is_no_mpi_job(desk, place):
    desk.labelled("a.h5")
    desk.run("train", desk.config(), "-o", "run", env=os.environ | SINGLETON | place)
    assert (desk / "run/model.h5").exists()


@pytest.mark.skipif(not os.environ.get("ANISOGRID_STANDIN"), reason="ANISOGRID_STANDIN names no program")
@pytest.mark.parametrize("command", ["train", "sweep"])
def test_ranks_divide_a_gpu_only_if_it_is_the_same_card(desk, monkeypatch, command):
    desk.labelled("a.h5", (30, 40, 40))
    config = desk.config({"validation": "a.h5"}, {"channels": [64]}, {"patch": "whole"})
    with open(desk / config, "a") as file:
        file.write("\n[sweep]\nseeds = [0, 1]\n" * (command == "sweep"))
    monkeypatch.setenv("ANISOGRID_STANDIN_MEMORY", "8000000")
    monkeypatch.setenv("LD_LIBRARY_PATH", os.path.dirname(PROGRAM))
    desk.program = "sh"

    def bytes_left(card, folder):
        """Each rank sees one GPU, as under Slurm's --gpus-per-task. The refusal tells its budget."""
        rank = f'CUDA_VISIBLE_DEVICES={card} exec "$ANISOGRID_STANDIN" {command} {config} -o {folder}'
        _, notes = start(desk, 2, "-c", rank).communicate(timeout=120)
        number, prefix = re.search(r"and ([\d.]+) ([kM])B is left", notes).groups()
        return float(number) * {"k": 1e3, "M": 1e6}[prefix]

    own, shared = bytes_left("$OMPI_COMM_WORLD_RANK", "own"), bytes_left("3", "shared")
    assert own == pytest.approx(2 * shared, rel=0.1)
