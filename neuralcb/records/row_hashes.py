"""Hashes of records that do not depend on a file's format, its order of columns, or the order of its rows.

Stored sketches hold them. If they ever change, overlaps with earlier uploads go unseen, and nothing else is lost.
"""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neuralcb.records.checks.distinct import Distinct
from neuralcb.records.context_columns import parse_all
from neuralcb.records.contexts import as_object, flatten
from neuralcb.records.folds import mixed
from neuralcb.records.record_table import CONTEXT_JSON, WEIGHT, feature_columns

Hashes = NDArray[np.uint64]

_TIME = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]([0-9:]{8})(?:\.[0-9]+)?(?:Z|\+00(?::?00)?| UTC)?$"


def row_hashes(records: pl.DataFrame) -> tuple[Hashes, Hashes]:
    """Of each record's circumstances (context, unit and time), and of those with its action, reward and weight."""
    numbers = [(" time", records["timestamp"].dt.epoch("ms"))]  # no feature's name begins with a space
    texts = [(" unit", records["unit"])]
    situations = _of_json("", records[CONTEXT_JSON])
    for feature, value_type, column in feature_columns(records):
        if value_type == "json":
            situations += _of_json(feature, column)
        else:
            (texts if value_type == "text" else numbers).append((feature, column))
    situations += _of_numbers(numbers) + _of_texts(texts)
    results = _of_numbers([(" reward", records["reward"]), (" weight", records.select(WEIGHT).to_series())])
    return mixed(situations), mixed(situations + results + _of_texts([(" action", records["action"])]))


def _of_numbers(columns: Sequence[tuple[str, pl.Series]]) -> Hashes:
    values = np.stack([column.to_numpy() for _, column in columns]).astype(np.float64)  # (columns, rows)
    return _summed([name for name, _ in columns], _bits(values), ~np.isnan(values))


def _of_texts(columns: Sequence[tuple[str, pl.Series]]) -> Hashes:
    distinct = Distinct.of(pl.concat([column for _, column in columns]))
    places = distinct.places.to_numpy().reshape(len(columns), -1)
    return _summed([name for name, _ in columns], _text_bits(distinct.cells.fill_null(""))[places], places > 0)


def _summed(names: list[str], values: Hashes, is_there: NDArray[np.bool_]) -> Hashes:
    """A sum, so that neither the order of the columns nor an empty one matters."""
    hashes: Hashes = mixed(values + mixed(_checksums(names))[:, None]).sum(axis=0, where=is_there)
    return hashes


def _of_json(feature: str, cells: pl.Series) -> Hashes:
    """Each value adds what it would in a column of its own, since a table's other rows decide where it lies."""
    hashes = np.zeros(len(cells), np.uint64)
    if cells.null_count() == len(cells):
        return hashes
    numbers: list[tuple[int, str, float]] = []
    texts: list[tuple[int, str, str]] = []
    for row, value in enumerate(parse_all(cells)):
        for name, item in flatten({feature: value} if feature else as_object(value or {})).items():
            if isinstance(item, list):
                texts.append((row, name, _array_text(item)))
            else:
                (texts if isinstance(item, str) else numbers).append((row, name, item))
    for members, as_bits in ((numbers, lambda items: _bits(np.array(items, np.float64))), (texts, _text_bits)):
        if members:
            rows, names, items = zip(*members, strict=True)
            np.add.at(hashes, list(rows), mixed(as_bits(items) + mixed(_checksums(names))))
    return hashes


def _array_text(items: list[object]) -> str:
    """An embedding's first numbers tell it from any other, and all of them would be slow to write."""
    return repr([len(items), *(f"{item:.4g}" if isinstance(item, float) else item for item in items[:8])])


def _bits(numbers: NDArray[np.float64]) -> Hashes:
    """Fractions keep six digits, as writers differ in how many they print. Whole numbers may be ids, and keep all."""
    bits = (numbers + 0.0).view(np.uint64)
    return np.where(numbers == np.floor(numbers), bits, (bits + np.uint64(2**31)) >> np.uint64(32) << np.uint64(32))


def _text_bits(texts: Sequence[str] | pl.Series) -> Hashes:
    """A time counts to the second, and midnight as its date, since each format spells them in its own way."""
    respelled = pl.Series(texts, dtype=pl.String).str.replace(_TIME, "${1}T${2}").str.strip_suffix("T00:00:00")
    return _checksums(respelled.to_list())


def _checksums(texts: Iterable[str]) -> Hashes:
    return np.fromiter(map(zlib.crc32, map(str.encode, texts)), np.uint64)
