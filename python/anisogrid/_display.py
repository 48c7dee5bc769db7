"""Where a call's lines and its progress bar go: a terminal, a log or a notebook."""

import html
import sys
from typing import Any

from . import _core


def _describe(progress: _core.Progress) -> str:
    minutes, seconds = divmod(round(progress.seconds / progress.done - progress.seconds), 60)
    speed = progress.voxels / progress.seconds / 1e6
    return f"{progress.done:4.0%}  {progress.status}  {speed:.3g} Mvoxels/s  {minutes}:{seconds:02} left"


def framed(page: str) -> str:
    """A whole HTML page as an element. The frame keeps its styles from the notebook's, and runs no script."""
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="width:100%;height:720px;border:0"></iframe>'


class Display:
    """Writes to a stream that is no terminal. The bar is a line now and then, and less often as time goes."""

    def __init__(self) -> None:
        self._next_at = 2.0

    def line(self, text: str) -> None:
        if sys.stderr:
            print(text, file=sys.stderr, flush=True)

    def bar(self, progress: _core.Progress) -> None:
        if progress.seconds >= self._next_at:
            self._next_at = progress.seconds + min(max(progress.seconds / 10, 2), 60)
            self.line(_describe(progress))

    def erase_bar(self) -> None:
        pass


class _Terminal(Display):
    _has_bar = False

    def line(self, text: str) -> None:
        self.erase_bar()
        super().line(text)

    def bar(self, progress: _core.Progress) -> None:
        # Without wrapping, a line that is too long is cut off, and can still be written over.
        text = f"[{'#' * int(20 * progress.done):20}] {_describe(progress)}"
        print(f"\r\x1b[K\x1b[?7l{text}\x1b[?7h", end="", file=sys.stderr, flush=True)
        self._has_bar = True

    def erase_bar(self) -> None:
        if self._has_bar:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self._has_bar = False


class _Notebook(Display):
    _handle: Any = None

    def line(self, text: str) -> None:
        # A notebook shows standard error in red.
        print(text, flush=True)

    def bar(self, progress: _core.Progress) -> None:
        text = _describe(progress)
        element = f'<progress value="{progress.done:.4f}" style="width:20em"></progress> {html.escape(text)}'
        if self._handle:
            self._handle.update({"text/html": element, "text/plain": text}, raw=True)
        else:
            self._handle = _show(element, text, display_id=True)

    def erase_bar(self) -> None:
        if self._handle:
            self._handle.update({"text/html": "", "text/plain": ""}, raw=True)
        self._handle = None


def _show(element: str, text: str, **options: Any) -> Any:
    bundle = {"text/html": element, "text/plain": text}
    return sys.modules["IPython.display"].display(bundle, raw=True, **options)


def in_notebook() -> bool:
    # IPython is not imported for this: a notebook has done that already.
    return "IPython.display" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def show_page(page: str) -> None:
    _show(framed(page), "<a report, in HTML>")


def open_display() -> Display:
    if in_notebook():
        return _Notebook()
    return _Terminal() if sys.stderr and sys.stderr.isatty() else Display()
