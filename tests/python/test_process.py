"""The package among threads, signals, child processes and a notebook."""

import copy
import html
import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import anisogrid

ENDLESS = {"train.steps": 10**9}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where temporary folders go."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def interrupt_once(holds):
    """Sends Ctrl-C from a thread, which could not run if the call kept the GIL."""

    def watch():
        while not holds():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=watch, daemon=True).start()


def has_steps(folder):
    return any(len(file.read_text().splitlines()) > 2 for file in folder.glob("**/metrics.csv"))


def test_without_out_a_finished_run_leaves_nothing(config, scan, scratch):
    assert anisogrid.train(config, [scan]).summary["model"] is None
    with pytest.raises(anisogrid.InputError):
        anisogrid.train(config, [(scan[0], scan[1][1:])])
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("has_out", [True, False])
def test_ctrl_c_leaves_a_run_that_resumes_to_the_same_bits(config, scan, scratch, has_out):
    config["train"]["schedule"] = "constant"
    interrupt_once(lambda: has_steps(scratch))
    with pytest.raises(KeyboardInterrupt) as caught:
        anisogrid.train(config, [scan], out=scratch / "run" if has_out else None, overrides=ENDLESS)
    (folder,) = scratch.iterdir()
    assert has_out or f"out='{folder}' and resume=True" in caught.value.__notes__[0]

    config["train"]["steps"] = len((folder / "metrics.csv").read_text().splitlines()) + 1
    resumed = anisogrid.train(config, [scan], out=folder, resume=True)
    straight = anisogrid.train(config, [scan])
    np.testing.assert_array_equal(resumed.predict(scan[0]).values, straight.predict(scan[0]).values)


@pytest.mark.parametrize("call", ["train", "predict"])
def test_ctrl_c_stops_the_reading_of_a_vast_array(config, model, scan, call):
    raw = np.broadcast_to(scan[0][:, :1, :1, :1], (2, 4000, 4000, 4000))
    interrupt_once(lambda: any(thread.name == "anisogrid" for thread in threading.enumerate()))
    with pytest.raises(KeyboardInterrupt):
        anisogrid.train(config, [(raw, raw[0])]) if call == "train" else model.evaluate([(raw, raw[0])])


def test_a_run_that_diverges(config, scan, scratch):
    config["train"] = {"steps": 50, "learning_rate": 1e30, "optimizer": "sgd"}
    with pytest.raises(RuntimeError, match="not finite"):
        anisogrid.train(config, [scan])
    assert list(scratch.glob("*/model.h5"))


def test_a_daemon_thread_saves_its_run_at_exit(config, tmp_path):
    script = f"""if True:
        import os, threading, time, anisogrid, numpy as np
        scan = np.arange(60).reshape(3, 4, 5)
        arguments = {config!r} | {{"train": {{"steps": 10**9}}}}, [(scan, scan % 2)], None, "run"
        threading.Thread(target=anisogrid.train, args=arguments, daemon=True).start()
        while not os.path.exists("run/metrics.csv"):
            time.sleep(0.01)
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=60)
    assert anisogrid.load(tmp_path / "run/model.h5").in_channels == 1


@pytest.mark.parametrize("architecture", ["gcn", "multigrid"])
def test_kept_plans_change_nothing(config, scan, architecture):
    config["model"] = {"architecture": architecture, "channels": [4, 8]}
    models = [anisogrid.train(config, [scan], overrides={"train.seed": seed}) for seed in range(2)]
    random = np.random.default_rng(3)
    calls = []
    for _ in range(30):
        shape = random.choice([3, 8, 13], size=3)
        raw = np.tile(scan[0], (1, 3, 3, 2))[:, : shape[0], : shape[1], : shape[2]]
        choices = [
            {},
            {},
            {"mask": random.random(shape) < 0.8},
            {"labels_only": True},
            {"flip": "x"},
            {"tile": (4, 8, 4)},
            {"ensemble": models[:1]},
        ]
        calls.append((models[random.integers(2)], raw, choices[random.integers(len(choices))]))

    def predict(call):
        model, raw, options = call
        result = model.predict(raw, **options)
        return result.labels.tobytes(), result.values is not None and result.values.tobytes()

    afresh = [anisogrid.empty_cache() or predict(call) for call in calls]
    assert [predict(call) for call in calls] == afresh
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(predict, calls)) == afresh


def predicted(model, raw):
    return model.predict(raw, threads=2).values


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes(model, scan, method):
    raw = np.tile(scan[0], (1, 6, 6, 6))
    expected = predicted(model, raw)
    with multiprocessing.get_context(method).Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(predicted, (model, raw)).get(60), expected)
        with pytest.raises(anisogrid.InputError, match="channel"):
            pool.apply_async(predicted, (model, raw[0])).get(60)


def test_a_forked_child_uses_the_model_that_it_inherits(model, scan):
    raw = np.tile(scan[0], (1, 6, 6, 6))
    expected = predicted(model, raw)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(predicted(model, raw), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_pickling(model, scan):
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        np.testing.assert_array_equal(twin.predict(scan[0]).values, model.predict(scan[0]).values)
        assert (twin.config, twin.summary, twin.report) == (model.config, model.summary, model.report)
    error = pickle.loads(pickle.dumps(anisogrid.BatchError({"a": "why"}, [None])))
    assert error.failures == {"a": "why"} and "why" in str(error)


def test_lines_go_to_pythons_standard_error(config, scan, capsys):
    anisogrid.train(config, [scan])
    assert "data: 1 volume to train on" in capsys.readouterr().err
    anisogrid.train(config, [scan], progress=False)
    assert capsys.readouterr() == ("", "")


def test_a_notebook_gets_a_bar_and_the_report(config, scan, monkeypatch):
    """With a stand-in for IPython. scripts/check_wheel.sh uses a real kernel."""
    shown = []

    def display(bundle, raw, display_id=False):
        shown.append(bundle["text/html"])
        return types.SimpleNamespace(update=display)

    shell = types.SimpleNamespace(kernel=True)
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    config["train"] = {"max_seconds": 0.8}
    model = anisogrid.train(config, [scan], threads=1)
    *bars, erased, page = shown
    assert bars and all(re.match(r'<progress value="[01]\.\d+".* step \d+', bar) for bar in bars)
    assert erased == ""
    assert html.unescape(re.fullmatch(r'<iframe sandbox srcdoc="([^"]*)".*', page)[1]) == model.report
    assert model._repr_html_() == page
