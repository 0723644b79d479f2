"""A progress bar for any long command. It shows only if stderr is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Update = Callable[[float | None, str], None]
"""Takes the share of the work that is done, from 0 to 1 or None if unknown, and a note to show beside it."""


@contextmanager
def progress_bar(title: str) -> Iterator[Update]:
    """Show a bar from the first update on, and erase it when the block ends."""
    if not sys.stderr.isatty():
        yield lambda share, note: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=None, note="")

    def update(share: float | None, note: str) -> None:
        bar.update(task, total=None if share is None else 1, completed=share, note=note)
        bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
