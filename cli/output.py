"""Results go to standard output, as a table or JSON. Progress goes to standard error."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, allow_nan=False, default=str))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Entries are printed as text, whatever markup or control characters an id holds."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def text(entry: object) -> Text:
        return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in str(entry)))

    headers = (Column(text(column), overflow="fold") for column in columns)
    table = Table(*headers, title=text(title), title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(text, row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done, from 0 to 1. Into a pipe or a log it writes a line each tenth."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True, markup=False, highlight=False)
    with Progress(console=console, disable=not console.is_terminal, transient=True) as bar:
        task, tenths_shown = bar.add_task(escape(label), total=1), 0

        def advance(share_done: float) -> None:
            nonlocal tenths_shown
            bar.update(task, completed=share_done)
            if not console.is_terminal and int(share_done * 10) > tenths_shown:
                tenths_shown = int(share_done * 10)
                console.print(f"{label}: {share_done:.0%}")

        yield advance
