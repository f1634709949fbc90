"""Whether day or month comes first in a file's local dates. It is never guessed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator

import polars as pl

from neuralcb.records.checks.layout import cells_named
from neuralcb.records.dates import YEAR_LAST
from neuralcb.records.formats.table import Table

_STRAY_SHARE = 0.01  # so few dates in the other order are slips, each of which is unreadable by itself


class DateOrders:
    """For one file. A column is weighed whole before its first date is read, so that all its dates are read alike.

    The `related` names all hold dates, in columns or within objects. One that shows no order has that of those with
    its separator.
    """

    def __init__(self, read_again: Callable[[], Iterator[Table]], related: Collection[str] = ()) -> None:
        self._read_again, self._related = read_again, related
        self._shown: dict[str, Counter[bool]] = {}  # True stands for day first
        self._separators: defaultdict[str, set[str]] = defaultdict(set)

    def day_first(self, name: str, cells: pl.Series) -> bool | None:
        """None if the file shows no order or both, or if the `cells` that are about to be read need none."""
        if name not in self._shown:
            if not cells.str.contains(YEAR_LAST.pattern).any():
                return None
            self._weigh({name, *self._related}.difference(self._shown))
        alike = (column for column in self._related if self._separators[column] == self._separators[name])
        shown = self._shown[name] or sum((self._shown[column] for column in alike), Counter[bool]())
        orders = [order for order, count in shown.items() if count > _STRAY_SHARE * shown.total()]
        return orders[0] if len(orders) == 1 else None

    def _weigh(self, names: set[str]) -> None:
        self._shown |= {name: Counter() for name in names}
        for table in self._read_again():
            for name in names:
                if name in self._related:
                    self._note(name, cells_named(table, name))
                elif name in table.names:
                    self._note(name, table.columns[table.names.index(name)])

    def _note(self, name: str, cells: pl.Series) -> None:
        """A filler such as 99/99/9999 shows no order."""
        dates = cells.filter(cells.str.contains(YEAR_LAST.pattern))
        first, second = (dates.str.extract(YEAR_LAST.pattern, part).cast(int) for part in (1, 2))
        for order, day, month in ((True, first, second), (False, second, first)):
            self._shown[name] += Counter({order: int((day.is_between(13, 31) & month.is_between(1, 12)).sum())})
        self._separators[name].update(dates.str.extract("([-/.])").unique())
