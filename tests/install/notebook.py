"""For scripts/check_wheel.sh: trains in a real Jupyter kernel, to the end and until it is interrupted."""

from jupyter_client.manager import start_new_kernel

manager, client = start_new_kernel()


def run(code, interrupts=False):
    """The HTML that the cell shows, and the name of its exception."""
    shown = []

    def take(message):
        if element := message["content"].get("data", {}).get("text/html"):
            shown.append(element)
            if interrupts and len(shown) == 1:
                manager.interrupt_kernel()

    reply = client.execute_interactive(code, output_hook=take, timeout=120)
    return shown, reply["content"].get("ename")


try:
    setup = """
import anisogrid, numpy as np
scan = np.arange(4096).reshape(16, 16, 16) % 7
config = {"data": {"task": "classify"}, "model": {"architecture": "gcn"}, "train": {"max_seconds": 1}}
"""
    (*bars, page), error = run(setup + "model = anisogrid.train(config, [(scan, scan > 3)])")
    assert not error and bars and all(bar.startswith("<progress") for bar in bars)
    assert page.startswith("<iframe") and "Slices" in page

    endless = "anisogrid.train(config, [(scan, scan > 3)], out='run', overrides={'train.max_seconds': 1000})"
    assert run(endless, interrupts=True)[1] == "KeyboardInterrupt"
    assert run("anisogrid.load('run/model.h5').predict(scan); open('run/checkpoint.h5')") == ([], None)
finally:
    manager.shutdown_kernel(now=True)
print("anisogrid works in a notebook")
