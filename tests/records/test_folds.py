from dataclasses import replace

import numpy as np

from neuralcb.records.folds import FOLDS, in_folds
from neuralcb.records.log import Records


def records(count, **fields):
    return Records.of([{}] * count, ["a"] * count, np.arange(count), **fields)


def test_folds_are_even_and_stay_as_stored_models_know_them():
    _, folds = in_folds(records(8000))
    assert np.abs(np.bincount(folds) - 8000 / FOLDS).max() < 150
    assert folds[:6].tolist() == [1, 1, 0, 1, 1, 2]


def test_a_units_records_share_a_fold():
    units = np.tile(np.arange(1, 201, dtype=np.uint64), 5)
    same, folds = in_folds(records(1000, units=units, counts=np.full(1000, 3.0)))
    assert len(same) == 1000
    assert (folds.reshape(5, 200) == folds[:200]).all()
    assert len(set(folds)) == FOLDS


def test_a_row_that_stands_for_many_is_shared_out_by_chance_whatever_its_batch():
    whole = replace(records(500), counts=np.full(500, 160.0))
    pieces, folds = in_folds(whole)
    assert (np.bincount(pieces.sequence, pieces.counts)[1:] == 160).all()
    assert 0.9 < pieces.counts.var() / (160 / FOLDS * (1 - 1 / FOLDS)) < 1.1
    alone, its_folds = in_folds(whole.take(np.array([7])))
    assert alone.counts.tolist() == pieces.counts[pieces.sequence == 8].tolist()
    assert its_folds.tolist() == folds[pieces.sequence == 8].tolist()
