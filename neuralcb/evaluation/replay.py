"""What a model would have served for logged records, scored in blocks of bounded size."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import repeat
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from neuralcb.features.encoder import Encoded
from neuralcb.learners.scorer import Scorer, Scores
from neuralcb.policy.allocation import span_of, values_of
from neuralcb.policy.choice import choose
from neuralcb.policy.rules import Baseline, Rule, named_actions
from neuralcb.records.log import Records
from neuralcb.records.offer_lists import OfferList
from neuralcb.records.values import Offer

_BLOCK_SCORES = 250_000
_BLOCK_ROWS = 4_096
_MOST_OFFERS = 50_000  # distinct ones, held at once
_CALL_COST_IN_SCORES = 2_000  # records with different offers share a call while that wastes less than a call costs

_Group = tuple[tuple[int, ...], list[int]]  # a list of offers, by number, and rows that have it


@dataclass(frozen=True)
class Choices:
    """One action for each record, and what the model says of it."""

    actions: NDArray[np.object_]
    expected: NDArray[np.float64]
    supported: NDArray[np.bool_]

    @classmethod
    def joined(cls, parts: Sequence["Choices"]) -> "Choices":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def take(self, rows: NDArray[np.intp]) -> "Choices":
        return Choices(self.actions[rows], self.expected[rows], self.supported[rows])

    def raised_by(self, amounts: NDArray[np.float64]) -> "Choices":
        return Choices(self.actions, self.expected + amounts, self.supported)


@dataclass(frozen=True)
class Table:
    """What the model says of every action, as (records, actions)."""

    actions: list[str]
    values: NDArray[np.float64]  # as `allocate` takes them
    expected: NDArray[np.float64]
    supported: NDArray[np.bool_]

    def take(self, columns: NDArray[np.intp]) -> Choices:
        cells = np.arange(len(columns)), columns
        return Choices(np.array(self.actions, object)[columns], self.expected[cells], self.supported[cells])


@dataclass(frozen=True)
class _Block:
    """Records that are scored in one call."""

    rows: NDArray[np.intp]
    offers: list[Offer]
    # (rows or 1, longest list): each record's offers in its own order, which breaks ties, padded with its first
    columns: NDArray[np.intp]
    is_open: bool = False  # the records list no eligible actions, so the baseline is eligible


class Replay:
    """The decisions that some records called for. `open_actions` compete where a record lists no eligible ones."""

    def __init__(
        self, model: Scorer, records: Records, baseline_action: Baseline, open_actions: Sequence[str] | None = None
    ) -> None:
        self._model = model
        self._count = len(records)
        self._baselines = (
            baseline_action.decide(records)
            if isinstance(baseline_action, Rule)
            else np.full(len(records), baseline_action, object)
        )
        open_actions = model.actions if open_actions is None else open_actions
        self._open_blocks = list(_open_blocks(records, open_actions, named_actions(baseline_action)))
        self._records = records
        self._kept: list[_Block] | None = None

    def run(self, encoded: Encoded, *wanted: NDArray[np.object_]) -> list[Choices]:
        """The served choices, then those of each policy in `wanted`, which names an action for every record.

        Where a wanted action is not eligible, the served one takes its place.
        """
        results = [
            Choices(np.empty(self._count, object), np.empty(self._count), np.empty(self._count, np.bool_))
            for _ in range(1 + len(wanted))
        ]
        for block in self._blocks():
            ids = np.array([offer.id for offer in block.offers], object)
            scores = self._scores(block, encoded)
            served = self._served_columns(block, scores)
            others = [_find(block, actions[block.rows].tolist()) for actions in wanted]
            for result, columns in zip(results, [served, *others], strict=True):
                cells = np.arange(len(block.rows)), np.where(columns < 0, served, columns)
                result.actions[block.rows] = ids[cells[1]]
                result.expected[block.rows] = scores.expected[cells]
                result.supported[block.rows] = scores.supported[cells]
        return results

    def table(self, encoded: Encoded) -> Table:
        """For sharing the actions out among the records."""
        places: dict[str, int] = {}
        scored, span = [], 0.0
        for block in self._blocks():
            scores = self._scores(block, encoded)
            columns, own, has_baseline = self._own_offers(block, scores)
            in_table = np.array([places.setdefault(offer.id, len(places)) for offer in block.offers])
            scored.append(((block.rows[:, None], in_table[columns]), own, has_baseline))
            span = max(span, span_of(scores))
        shape = self._count, len(places)
        table = Table(list(places), np.full(shape, -np.inf), np.zeros(shape), np.zeros(shape, np.bool_))
        for cells, own, has_baseline in scored:
            eligible = own.lower.shape[1] - 1
            values = np.where(has_baseline[:, None], *(values_of(own, eligible, at, span) for at in (eligible, None)))
            np.maximum.at(table.values, cells, values)  # an offer comes twice as the baseline, or as padding
            table.expected[cells], table.supported[cells] = own.expected, own.supported
        return table

    def _blocks(self) -> Iterator[_Block]:
        """They are kept for the next run, unless the offers are too many to hold at once."""
        yield from self._open_blocks
        if self._kept is not None:
            yield from self._kept
            return
        blocks, offers = list[_Block](), 0
        for distinct, rows_by_list in _numbered_offers(self._records):
            yield from (blocks := list(_listed_blocks(distinct, rows_by_list)))
            offers += len(distinct)
        if offers < _MOST_OFFERS:  # then there was one stretch at most
            self._kept = blocks

    def _scores(self, block: _Block, encoded: Encoded) -> Scores:
        # A model has its own actions ready to score.
        is_usual = block.is_open and [offer.id for offer in block.offers] == self._model.actions
        return self._model.score(encoded.take(block.rows), None if is_usual else block.offers)

    def _served_columns(self, block: _Block, scores: Scores) -> NDArray[np.intp]:
        eligible = block.columns.shape[1]
        if block.is_open:
            baselines = self._baselines[block.rows].tolist()  # each is eligible, so all records have one or none has
            return choose(scores, eligible, None if baselines[0] is None else _find(block, baselines))[0]
        columns, own, has_baseline = self._own_offers(block, scores)
        places = np.where(has_baseline, choose(own, eligible, eligible)[0], choose(own, eligible, None)[0])
        served: NDArray[np.intp] = columns[np.arange(len(columns)), places]
        return served

    def _own_offers(self, block: _Block, scores: Scores) -> tuple[NDArray[np.intp], Scores, NDArray[np.bool_]]:
        """Each record's own offers and then its baseline: their columns and scores, and whether it has a baseline."""
        baseline = _find(block, self._baselines[block.rows].tolist())
        offers = np.broadcast_to(block.columns, (len(baseline), block.columns.shape[1]))
        columns = np.column_stack([offers, np.where(baseline < 0, offers[:, 0], baseline)])
        cells = np.arange(len(columns))[:, None], columns
        return columns, Scores(scores.expected[cells], scores.lower[cells], scores.supported[cells]), baseline >= 0


def numbered(actions: Sequence[Any], places: Mapping[Any, int], otherwise: int) -> NDArray[np.intp]:
    """Without a loop in Python, since a comparison does this dozens of times for every record."""
    return np.fromiter(map(places.get, actions, repeat(otherwise)), np.intp, len(actions))


def _find(block: _Block, actions: Sequence[str | None]) -> NDArray[np.intp]:
    """The column of each record's action among that record's offers, or -1."""
    last_column: dict[str | None, int] = {offer.id: column for column, offer in enumerate(block.offers)}
    sought = numbered(actions, last_column, -1)
    if block.is_open:
        return sought
    # One id has several columns when records give it different features.
    hits = np.array([last_column[offer.id] for offer in block.offers])[block.columns] == sought[:, None]
    return np.where(hits.any(axis=1), block.columns[np.arange(len(hits)), hits.argmax(axis=1)], -1)


def _open_blocks(records: Records, actions: Sequence[str], baselines: list[str]) -> Iterator[_Block]:
    rows = np.flatnonzero([offers is None for offers in records.eligible])
    offers = [Offer(action) for action in dict.fromkeys([*actions, *baselines])]
    size = _rows_in_a_block(len(offers))
    for start in range(0, len(rows), size):
        yield _Block(rows[start : start + size], offers, np.arange(len(actions))[None], is_open=True)


def _listed_blocks(distinct: list[Offer], rows_by_list: dict[tuple[int, ...], list[int]]) -> Iterator[_Block]:
    """Pack the records that list their offers, those with like lists together."""
    packed: list[_Group] = []
    union: set[int] = set()
    count = needed = 0
    for places, all_rows in sorted(rows_by_list.items()):
        size = _rows_in_a_block(len(places))
        for start in range(0, len(all_rows), size):
            rows = all_rows[start : start + size]
            count, needed = count + len(rows), needed + len(rows) * len(places)
            union.update(places)
            is_wasteful = count * len(union) > 4 * needed + _CALL_COST_IN_SCORES
            if packed and (is_wasteful or count > _rows_in_a_block(len(union))):
                yield _pack(packed, distinct)
                packed, union, count, needed = [], set(places), len(rows), len(rows) * len(places)
            packed.append((places, rows))
    if packed:
        yield _pack(packed, distinct)


def _rows_in_a_block(offers: int) -> int:
    return min(_BLOCK_ROWS, max(1, _BLOCK_SCORES // offers))


def _numbered_offers(records: Records) -> Iterator[tuple[list[Offer], dict[tuple[int, ...], list[int]]]]:
    """For each stretch of records: its distinct offers, and for each list of places among them, the records with it."""
    sharing: dict[OfferList, list[int]] = {}
    for row, offers in enumerate(records.offers):
        if offers is not None:
            sharing.setdefault(offers, []).append(row)
    places: dict[tuple[Offer, bytes], int] = {}
    rows_by_list: dict[tuple[int, ...], list[int]] = {}
    for done, (offers, rows) in enumerate(sharing.items(), 1):
        numbers = tuple([places.setdefault(offer, len(places)) for offer in offers.described()])
        rows_by_list.setdefault(numbers, []).extend(rows)
        if len(places) >= _MOST_OFFERS or done == len(sharing):
            yield [Offer(offer.id, orjson.loads(features)) for offer, features in places], rows_by_list
            places, rows_by_list = {}, {}


def _pack(groups: list[_Group], distinct: list[Offer]) -> _Block:
    longest = max(len(places) for places, _ in groups)
    padded = np.array([places + places[:1] * (longest - len(places)) for places, _ in groups])
    used, columns = np.unique(padded, return_inverse=True)
    columns = columns.reshape(padded.shape).repeat([len(rows) for _, rows in groups], axis=0)
    return _Block(np.concatenate([rows for _, rows in groups]), [distinct[place] for place in used], columns)
