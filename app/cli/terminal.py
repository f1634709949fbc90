"""Everything that commands print. Results go to standard output; progress, warnings and errors to standard error.

Any string may hold users' text, so none is read as markup, and control characters are shown and not obeyed.
"""

import contextlib
import json
import re
import sys
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import typer
from pydantic import BaseModel
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from neuralcb.errors import Invalid

# C0 and C1 controls, and the marks that reorder the text around them.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_READABLE_WIDTH = 100
_UNLIMITED_WIDTH = 10_000


def visible(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(line: str = "", style: str = "", *, aside: bool = False) -> None:
    """An `aside` goes to standard error. Lines are never broken, so they can be copied and searched."""
    Console(stderr=aside).print(Text(visible(line), style), soft_wrap=True)


def paragraph(text: str) -> None:
    for line in textwrap.wrap(text, min(Console().width, _READABLE_WIDTH), break_on_hyphens=False):
        say(line)


def heading(line: str) -> None:
    say()
    say(line, "bold")


def show_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], *, numeric: Collection[str] = (), aside: bool = False
) -> None:
    """`numeric` names the columns that align to the right."""
    table = Table(box=None, padding=(0, 0, 0, 2), show_header=any(headers), header_style="dim")
    for header in headers:
        table.add_column(Text(header), justify="right" if header in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(visible(cell_text(cell))) for cell in row))
    console = Console(stderr=aside)
    if console.is_terminal:
        console.print(table)
        return
    # For a pipe or a file, each row stays on one line, without padding at its end.
    console.width = _UNLIMITED_WIDTH
    with console.capture() as captured:
        console.print(table)
    console.file.writelines(line.rstrip() + "\n" for line in captured.get().splitlines())
    console.file.flush()


def cell_text(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:z,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:z.4g}"
    return str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show_json(value: Any) -> None:
    def as_dict(answer: BaseModel) -> Any:
        return answer.model_dump(mode="json", exclude_unset=True)

    print(json.dumps(value, indent=2, default=as_dict))


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yields `update(done, total, label)`. Without a total the bar only shows life. Only a terminal gets it."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    progress = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = progress.add_task(label, total=None)

    def update(done: float = 0, total: float | None = None, label: str = label) -> None:
        progress.tasks[0].total = total  # `Progress.update` cannot take a total away again
        progress.update(task, completed=done, description=label)

    with progress if console.is_terminal else contextlib.nullcontext():
        yield update


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise Invalid(
            "This cannot be undone, and there is no terminal to ask on. Add --yes to go ahead.", code="not_confirmed"
        )
    typer.confirm(visible(question), abort=True, err=True)
