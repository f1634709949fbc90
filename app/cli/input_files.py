"""Files that commands read themselves, with the service's own readers so that they mean the same as in an upload."""

import contextlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from app.cli.failures import warn
from app.services.scratch import scratch_folder
from neuralcb.errors import Invalid
from neuralcb.options import DecimalMark

if TYPE_CHECKING:
    from neuralcb.records.reading import ContextRow

Batches = Iterator[list["ContextRow"]]


@contextlib.contextmanager
def opened_rows(
    file: Path,
    keep: Sequence[str],
    decimal: DecimalMark | None,
    sheet: str | None = None,
    *,
    time: str | None = None,
    dates: Sequence[str] = (),
    optional: str | None = None,
) -> Iterator[Callable[[], Batches]]:
    """Yields a function that reads the file from its start, a batch at a time. Its warnings are printed at the end.

    The `optional` column is kept too, if the first batch has it.
    """
    # Polars is slow to load, and most commands do without it.
    from neuralcb.records.contexts import as_object
    from neuralcb.records.reading import read_contexts
    from neuralcb.records.values import feature_name

    warnings: dict[str, None] = {}
    with scratch_folder() as folder:
        source = file
        if not file.is_file():  # a pipe can be read only once, and the readers look ahead
            source = folder / "piped"
            with file.open("rb") as pipe, source.open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
        if optional and optional not in keep:
            first = next(read_contexts(source, folder, keep, decimal, None, sheet), [])
            names = {name for row in first for name in [*row.kept, *as_object(row.context)]}
            keep = [*keep, optional] if feature_name(optional) in map(feature_name, names) else keep
        yield lambda: read_contexts(source, folder, keep, decimal, warnings.setdefault, sheet, time, dates)
    warn(warnings)


def json_or_text(flag: str, given: str | None) -> Any:
    """What an argument holds as JSON, or in the .json file that it names. Any other is left as it is."""
    if given is None or not (given.lstrip().startswith(("[", "{")) or given.lower().endswith(".json")):
        return given
    try:
        is_file = given.lower().endswith(".json")
        return orjson.loads(Path(given).read_text("utf-8-sig") if is_file else given)
    except ValueError as error:
        raise Invalid(f"{flag} is not valid JSON in UTF-8: {error}.", code="bad_arguments") from None
