"""Whether day or month comes first in a file's local dates. It is never guessed."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import polars as pl

from neuralcb.records.checks.layout import cells_named
from neuralcb.records.dates import YEAR_LAST
from neuralcb.records.formats.table import Table


class DateOrders:
    """For one file, of which `ahead` is a second reading. A sorted file may show its order only far down.

    The `related` columns all hold dates, so one that shows no order has that of the others.
    """

    def __init__(self, ahead: Iterator[Table], related: Collection[str] = ()) -> None:
        self._ahead, self._related = ahead, related
        self._shown: defaultdict[str, set[bool]] = defaultdict(set)

    def day_first(self, name: str, cells: pl.Series) -> bool | None:
        """None if the file shows no order or both. `cells` are those of the column that are about to be read."""
        if not self._shown[name]:
            if not cells.str.contains(YEAR_LAST.pattern).any():
                return None
            self._shown[name] = _orders_in(cells)
        while not self._shown[name] and (table := next(self._ahead, None)) is not None:
            for column in {name, *self._related}:
                self._shown[column] = self._shown[column] or _orders_in(cells_named(table, column))
        shown = self._shown[name] or {order for column in self._related for order in self._shown[column]}
        return True in shown if len(shown) == 1 else None


def _orders_in(cells: pl.Series) -> set[bool]:
    """True stands for day first. A filler such as 99/99/9999 shows nothing."""
    dates = cells.filter(cells.str.contains(YEAR_LAST.pattern))
    first, second = (dates.str.extract(YEAR_LAST.pattern, part).cast(int) for part in (1, 2))
    ways = {True: (first, second), False: (second, first)}
    return {order for order, (day, month) in ways.items() if (day.is_between(13, 31) & month.is_between(1, 12)).any()}
