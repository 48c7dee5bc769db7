import csv
import json
import re
import signal
import tomllib
from pathlib import Path

import numpy as np
import pytest


def config(desk, sweep, data=None, **sections):
    for name in "abc":
        if not (desk / f"{name}.h5").exists():
            desk.labelled(f"{name}.h5")
    path = desk / desk.config({"validation": "b.h5"} | (data or {}), **sections)
    path.write_text(f"{path.read_text()}\n[sweep]\n{sweep}\n")
    return path.name


def resolved(desk, run):
    return tomllib.loads((desk / run["folder"] / "config.toml").read_text())


def table(desk, name):
    with (desk / "s" / name).open(newline="") as file:
        return list(csv.DictReader(file))


def models(desk):
    return {path: path.stat().st_mtime_ns for path in (desk / "s").glob("runs/*/model.h5")}


def test_a_grid_is_ranked_by_what_train_itself_scores(desk):
    name = config(
        desk, 'model.weights = ["shared", "axis"]\n"model.channels" = [[4], [5, 5]]\nseeds = [3, 4]'
    )
    ranking = desk.json("sweep", name, "-o", "s")["ranking"]
    assert len(ranking) == 4
    assert [row["mean"] for row in ranking] == sorted((row["mean"] for row in ranking), reverse=True)
    for row, line in zip(ranking, table(desk, "ranking.csv"), strict=True):
        settings = [f"--set={key}={json.dumps(value)}" for key, value in row["values"].items()]
        train = ["train", name, "-o", "run", "--overwrite", *settings]
        scores = [desk.json(*train, f"--set=train.seed={seed}")["validation"]["mean_dice"] for seed in (3, 4)]
        assert [run["score"] for run in row["runs"]] == scores
        assert (row["mean"], row["deviation"]) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
        assert float(line["mean_dice"]) == pytest.approx(row["mean"])
        assert json.loads(line["model.channels"]) == row["values"]["model.channels"]
    links = re.findall(r'href="(.*?)"', (desk / "s/ranking.html").read_text())
    assert [f"s/{link}" for link in links] == [
        f"{r['folder']}/report.html" for x in ranking for r in x["runs"]
    ]
    assert "[sweep] is left out" in desk.run("train", name, "-o", "plain").stderr


def test_idle_keys_are_dropped_and_equal_runs_done_once(desk):
    name = config(desk, '[sweep.train]\noptimizer = ["adam", "sgd"]\nmomentum = [0.0, 0.5, 0.9]')
    ranking = desk.json("sweep", name, "-o", "s")["ranking"]
    assert {tuple(row["values"].values()) for row in ranking} == {("adam", None)} | {
        ("sgd", momentum) for momentum in (0, 0.5, 0.9)
    }
    assert len(models(desk)) == 4

    name = config(desk, 'model.architecture = ["gcn", "multigrid"]', train={"augment": ["shift", "flip_x"]})
    runs = [resolved(desk, row["runs"][0]) for row in desk.json("sweep", name, "-o", "t")["ranking"]]
    assert {run["model"]["architecture"]: run["train"]["augment"] for run in runs} == {
        "gcn": ["flip_x"],
        "multigrid": ["shift", "flip_x"],
    }


def test_a_random_search_is_seeded_and_can_be_extended(desk):
    ranges = "train.learning_rate = { log_uniform = [1e-6, 1] }\ntrain.batch = { uniform = [1, 2] }"
    name = config(desk, f'samples = 12\n{ranges}\nmodel.norm = ["mean", "none"]', train={"steps": 0})

    def draws(*options):
        ranking = desk.json("sweep", name, "-o", "s", *options)["ranking"]
        for row in ranking:
            assert (
                resolved(desk, row["runs"][0])["train"]["learning_rate"]
                == row["values"]["train.learning_rate"]
            )
        return {tuple(row["values"].values()) for row in ranking}

    first = draws()
    norms, batches, rates = zip(*first, strict=True)
    assert (set(norms), set(batches)) == ({"mean", "none"}, {1, 2})
    assert 1e-6 <= min(rates) < 1e-4 and 1e-2 < max(rates) <= 1
    assert first < draws("--set", "sweep.samples=13") and len(models(desk)) == 13
    assert not first & draws("--set", "sweep.sample_seed=1", "--set", "sweep.samples=2")


def test_folds_validate_on_each_file_once(desk):
    data = {"task": "regress", "train": "*.h5"}
    name = config(desk, 'folds = 2\nmetric = "rmse"\ntrain.steps = [0, 30]', data, train={"patience": 99})
    best, worst = desk.json("sweep", name, "-o", "s")["ranking"]
    assert best["values"] == {"train.steps": 30} and best["mean"] < worst["mean"]
    folds = [resolved(desk, run)["data"] for run in best["runs"]]
    assert folds == [resolved(desk, run)["data"] for run in worst["runs"]]
    assert folds[0]["train"] == folds[1]["validation"] and folds[1]["train"] == folds[0]["validation"]
    assert sorted(Path(file).stem for fold in folds for file in fold["validation"]) == ["a", "b", "c"]


def test_running_again_keeps_finished_runs_and_names_changes(desk):
    name = config(desk, "train.batch = [1, 2]")
    first = desk.run("sweep", name, "-o", "s").stdout
    before = models(desk)
    again = desk.run("sweep", name, "-o", "s")
    assert again.stdout == first and "changed" not in again.stderr and models(desk) == before

    changed = desk.run("sweep", config(desk, "train.batch = [2, 3]"), "-o", "s").stderr
    assert "sweep.train.batch was [1, 2] and is [2, 3]" in changed and "1 already finished" in changed
    assert before.items() < models(desk).items() and len(models(desk)) == 3
    assert {line["train.batch"] for line in table(desk, "runs.csv")} == {"2", "3"}

    desk.labelled("a.h5")
    assert '"a.h5" was modified' in desk.run("sweep", name, "-o", "s").stderr
    assert "0 already finished" in desk.run("sweep", name, "-o", "s", "--overwrite").stderr
    assert len(desk.json("sweep", name, "-o", "s", "--set", "train.batch=2")["ranking"]) == 1


def test_a_failing_run_is_reported_and_the_others_go_on(desk):
    odd = "=<b>,1.h5"
    desk.labelled(odd)
    name = config(desk, f'train.learning_rate = [1e30, 0.01]\ndata.train = ["{odd}"]')
    result = desk.run("sweep", name, "-o", "s", "--json", status=1)
    good, bad = json.loads(result.stdout)["ranking"]
    assert good["mean"] > 0 and bad["mean"] is None and "not finite" in bad["runs"][0]["error"]
    assert "1 run failed" in result.stderr
    assert [(line["status"], line["data.train"]) for line in table(desk, "runs.csv")] == [
        ("finished", f"'{odd}"),
        ("failed", f"'{odd}"),
    ]
    assert "<b>" not in (desk / "s/ranking.html").read_text()
    assert "1 already finished" in desk.run("sweep", name, "-o", "s", status=1).stderr


def test_a_run_that_failed_on_its_data_starts_afresh_once_that_is_mended(desk):
    desk.labelled("a.h5", raw=np.full((2, 5, 6, 7), 1e30, "f4"))
    name = config(desk, "seeds = [0]", {"task": "regress", "normalize": "none"})
    assert "not finite" in desk.run("sweep", name, "-o", "s", status=1).stdout
    desk.labelled("a.h5")
    mended, fresh = (desk.json("sweep", name, "-o", folder)["ranking"][0]["mean"] for folder in "st")
    assert mended == fresh < 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_sweep_locks_its_folder_and_stops_at_a_signal(desk, number):
    name = config(desk, "train.steps = [1, 1_000_000_000, 2]")
    with desk.start("sweep", name, "-o", "s", "--threads", 1) as process:
        try:
            for start in ("run 2/3", "training:"):
                next(line for line in process.stderr if line.startswith(start))
            assert "another process" in desk.run("sweep", name, "-o", "s", status=2).stderr
            process.send_signal(number)
            assert process.wait(60) == 128 + number
        finally:
            process.kill()
    assert [line["status"] for line in table(desk, "runs.csv")] == ["finished", "pending", "pending"]
    assert "1 already finished" in desk.run("sweep", name, "-o", "s", "--set=sweep.train.steps=[1,2]").stderr


def test_a_killed_sweep_ends_as_one_that_was_left_alone(desk):
    name = config(desk, "seeds = [0, 1]", train={"steps": 300, "checkpoint_every": 20, "validate_every": 1})
    # A line a step fills the small pipe, so the first run cannot end before it is killed.
    with desk.start("sweep", name, "-o", "s", "--threads", 1, pipesize=4096) as process:
        next(line for line in process.stderr if line.startswith("step 30:"))
        process.kill()
    resumed = desk.run("sweep", name, "-o", "s", "--threads", 1)
    assert re.search("resuming after step [1-9]", resumed.stderr)
    desk.run("sweep", name, "-o", "t", "--threads", 1)
    for file in ("runs.csv", *(f"{line['folder']}/metrics.csv" for line in table(desk, "runs.csv"))):
        assert (desk / "s" / file).read_text() == (desk / "t" / file).read_text()


@pytest.mark.parametrize(
    ("sweep", "cause"),
    [
        ("", "nothing under [sweep]"),
        ("weights = ['axis']", "nearest valid key is sweep.model.weights"),
        ("seed = [1]", "nearest valid key is sweep.seeds"),
        ("model.weights = ['axis', 'axes']", "sweep.model.weights must be one of"),
        ("model.weights = []", "must be a list"),
        ("seeds = 3", "must be a list of seeds"),
        ("train.clip = { uniform = [0, 1] }", "needs sweep.samples"),
        ("samples = 2\ntrain.clip = { log_uniform = [0, 1] }", "over 0"),
        ("samples = 2\nmodel.dropout = { uniform = [0, 2] }", "must be under 1"),
        ("train.loss = ['dice', 'mse']", 'in the runs with train.loss = "mse"'),
        ("data.input = ['raw', 'rav']", 'no dataset "rav"'),
        ("data.validation = [[]]", "ranked by validation"),
        ("folds = 2", "data.train has 1"),
        ("metric = 'rmse'", "mean_dice"),
        (
            "\n".join(f"train.{key} = {list(range(1, 1001))}" for key in ("steps", "batch", "clip")),
            "1000000000 runs",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_the_whole_sweep_is_checked_before_it_starts(desk, sweep, cause):
    assert cause in desk.refusal("sweep", config(desk, sweep), "-o", "s")


def test_other_files_are_not_overwritten(desk):
    (desk / "runs.csv").write_text("mine")
    assert "already exists" in desk.refusal("sweep", config(desk, "seeds = [0]"), "-o", ".")
