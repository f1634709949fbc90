"""Whether day or month comes first in a file's local dates. It is never guessed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

import polars as pl

from neuralcb.records.checks.layout import cells_named
from neuralcb.records.dates import YEAR_LAST
from neuralcb.records.formats.table import Table

_STRAY_SHARE = 0.01  # so few dates in the other order are slips, each of which is unreadable by itself


class DateOrders:
    """For one file, of which `ahead` is a second reading. A sorted file may show its order only far down.

    The `related` columns all hold dates. One that shows no order has that of those with its separator.
    """

    def __init__(self, ahead: Iterator[Table], related: Collection[str] = ()) -> None:
        self._ahead, self._related = ahead, related
        self._shown: defaultdict[str, Counter[bool]] = defaultdict(Counter)  # True stands for day first
        self._separators: defaultdict[str, set[str]] = defaultdict(set)

    def day_first(self, name: str, cells: pl.Series) -> bool | None:
        """None if the file shows no order or both. `cells` are those of the column that are about to be read."""
        if not self._note(name, cells):
            return None
        while not self._shown[name] and (table := next(self._ahead, None)) is not None:
            for column in {name, *self._related}:
                self._note(column, cells_named(table, column))
        alike = (column for column in self._related if self._separators[column] == self._separators[name])
        shown = self._shown[name] or sum((self._shown[column] for column in alike), Counter[bool]())
        orders = [order for order, count in shown.items() if count > _STRAY_SHARE * shown.total()]
        return orders[0] if len(orders) == 1 else None

    def _note(self, name: str, cells: pl.Series) -> bool:
        """Return whether any is a local date. A filler such as 99/99/9999 shows no order."""
        dates = cells.filter(cells.str.contains(YEAR_LAST.pattern))
        if dates.is_empty():
            return False
        first, second = (dates.str.extract(YEAR_LAST.pattern, part).cast(int) for part in (1, 2))
        for order, day, month in ((True, first, second), (False, second, first)):
            self._shown[name] += Counter({order: int((day.is_between(13, 31) & month.is_between(1, 12)).sum())})
        self._separators[name].update(dates.str.extract("([-/.])").unique())
        return True
