"""Attending a search: a progress bar, and a Ctrl-C that keeps the best result so far."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

from tenure.cli.progress import progress_bar
from tenure.planning.solver import Watcher


@contextmanager
def attended(title: str) -> Iterator[Watcher]:
    """Show progress. The first Ctrl-C ends only the search, and the second ends the program."""
    stopped = False

    def on_interrupt(number: int, frame: object) -> None:
        nonlocal stopped
        if stopped:
            raise KeyboardInterrupt
        stopped = True

    def watch(size: int, bound: int, share: float) -> bool:
        note = f"best {size} bytes{f', bound {bound}' if bound else ''}; Ctrl-C keeps it" if size else ""
        update(share, "finishing; Ctrl-C again quits" if stopped else note)
        return stopped

    may_handle = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGINT, on_interrupt) if may_handle else None
    try:
        with progress_bar(title) as update:
            yield watch
    finally:
        if previous is not None:
            signal.signal(signal.SIGINT, previous)
        if stopped:
            click.echo("tenure: interrupted; the search ended early", err=True)


@contextmanager
def waiting(title: str) -> Iterator[None]:
    """Show that something of unknown length is going on."""
    with progress_bar(title) as update:
        update(None, "")
        yield
