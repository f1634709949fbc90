"""Which actions were eligible in which records."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuralcb.records.values import Offer


class Eligibility:
    """Records mostly share a few lists, so each list is read once."""

    def __init__(self, eligible: Sequence[list[Offer] | None]) -> None:
        identities = np.fromiter(map(id, eligible), np.uint64, len(eligible))
        _, firsts, self._list_of_record = np.unique(identities, return_index=True, return_inverse=True)
        lists = [eligible[first] for first in firsts.tolist()]
        self._is_open = np.array([offers is None for offers in lists], np.bool_)
        self._sizes = np.array([len(offers or ()) for offers in lists], np.intp)
        lists_with: dict[str, list[int]] = defaultdict(list)
        for place, offers in enumerate(lists):
            for offer in offers or ():
                lists_with[offer.id].append(place)
        self._lists_with = {action: np.array(places) for action, places in lists_with.items()}

    @property
    def listed(self) -> list[str]:
        """The actions that any record's list names."""
        return list(self._lists_with)

    @property
    def has_list(self) -> NDArray[np.bool_]:
        return ~self._is_open[self._list_of_record]

    def sizes(self, without_a_list: int) -> NDArray[np.intp]:
        """How many actions each record had to choose from."""
        return np.where(self._is_open, without_a_list, self._sizes)[self._list_of_record]

    def totals(self, actions: Sequence[str], weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each action, the sum of the weights of the records in which it was eligible."""
        by_list = np.bincount(self._list_of_record, weights)
        listed = {action: by_list[places].sum() for action, places in self._lists_with.items()}
        everywhere = by_list @ self._is_open
        return np.array([everywhere + listed.get(action, 0.0) for action in actions], np.float64)

    def of(self, action: str) -> NDArray[np.bool_]:
        """For each record."""
        has_it = self._is_open.copy()
        has_it[self._lists_with.get(action, [])] = True
        return has_it[self._list_of_record]
