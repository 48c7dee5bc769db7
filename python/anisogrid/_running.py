"""Runs a call of the library, while the caller's thread shows its progress and watches for Ctrl-C."""

import atexit
import contextlib
import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from . import _core
from ._display import open_display
from ._errors import DataWarning

Request = TypeVar("Request")
Result = TypeVar("Result")

_LOG = logging.getLogger("anisogrid")
_SECONDS_BETWEEN_LOOKS = 0.1


def _warn(text: str) -> None:
    """The warning points at the user's line, however deep in the package this is called."""
    level, frame = 1, sys._getframe()
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        level, frame = level + 1, frame.f_back
    warnings.warn(text, DataWarning, stacklevel=level)


def _pass_on(monitor: _core.Monitor, show: Callable[[str], None]) -> None:
    for line in monitor.take_lines():
        if line.startswith("warning: "):
            _warn(line.removeprefix("warning: "))
        else:
            show(line)


def run_at_once(command: Callable[[Request, _core.Monitor], Result], request: Request) -> Result:
    """For a call that is too short for a bar or for Ctrl-C to matter. It saves starting a thread."""
    monitor = _core.Monitor()
    try:
        return command(request, monitor)
    finally:
        _pass_on(monitor, _LOG.info)


def run(
    command: Callable[[Request, _core.Monitor], Result],
    request: Request,
    shows_bar: bool,
    shows_lines: bool = False,
) -> Result:
    """Any exception in this thread, such as KeyboardInterrupt, stops the call, and is raised once it has."""
    monitor = _core.Monitor()
    display = open_display()
    show = display.line if shows_lines else _LOG.info
    outcome: Future[Result] = Future()
    # A bare lock, since an interrupt can leave Thread.join and Event.wait in a wrong state.
    is_running = threading.Lock()
    is_running.acquire()
    process = os.getpid()

    def work() -> None:
        try:
            # The caller may have been interrupted before it knew that this thread had started.
            if outcome.set_running_or_notify_cancel():
                outcome.set_result(command(request, monitor))
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            is_running.release()

    def stop() -> None:
        monitor.request_stop()
        outcome.cancel()
        # A forked child inherits this function, to run at its exit, but not the thread.
        while not outcome.done() and os.getpid() == process:
            # A second Ctrl-C must not leave the call running unseen, with its folder locked.
            with contextlib.suppress(KeyboardInterrupt):
                is_running.acquire(timeout=_SECONDS_BETWEEN_LOOKS)

    # For a caller that is itself a daemon thread.
    atexit.register(stop)
    try:
        threading.Thread(target=work, name="anisogrid", daemon=True).start()
        while not is_running.acquire(timeout=_SECONDS_BETWEEN_LOOKS):
            _pass_on(monitor, show)
            progress = monitor.progress()
            if shows_bar and progress and progress.done > 0 and progress.seconds > 0:
                display.bar(progress)
        return outcome.result()
    finally:
        stop()
        atexit.unregister(stop)
        display.erase_bar()
        _pass_on(monitor, show)
