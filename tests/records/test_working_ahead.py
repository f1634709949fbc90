import itertools
import threading

import pytest

from neuralcb.records.working_ahead import map_ahead


def test_results_keep_their_order_when_a_later_piece_ends_first():
    second_is_done = threading.Event()

    def work(piece):
        if piece == 0:
            assert second_is_done.wait(30)
        if piece == 1:
            second_is_done.set()
        return piece * 10

    assert list(map_ahead(work, range(7))) == [0, 10, 20, 30, 40, 50, 60]


def test_only_a_few_pieces_are_taken_before_their_results_are_wanted():
    pieces = itertools.count()

    assert list(itertools.islice(map_ahead(str, pieces), 2)) == ["0", "1"]
    assert next(pieces) == 4


def test_an_error_comes_in_the_place_of_its_result():
    results = map_ahead(lambda piece: 6 // piece, [3, 0, 2])

    assert next(results) == 2
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.parametrize("good_pieces", range(5))
def test_an_error_in_taking_a_piece_comes_after_the_results_before_it(good_pieces):
    def pieces():
        yield from range(good_pieces)
        raise OSError("unreadable")

    results = map_ahead(lambda piece: piece * 10, pieces())

    assert list(itertools.islice(results, good_pieces)) == [0, 10, 20, 30][:good_pieces]
    with pytest.raises(OSError, match="unreadable"):
        next(results)
