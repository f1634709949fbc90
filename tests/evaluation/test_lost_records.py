import numpy as np
import pytest

import neuralcb
from app.store import losses, removal
from neuralcb.evaluation.lost_records import lost_records_warning
from tests.records.reader import read

ROWS = ["new,1"] * 200 + ["new,0"] * 60 + ["new,NA"] * 140 + ["usual,1", "usual,0"] * 400
UNEVEN = ("event_id,action,reward\n" + "".join(f"e{place},{row}\n" for place, row in enumerate(ROWS))).encode()


def warning(**kept_and_lost):
    logged = {name: kept for name, (kept, _) in kept_and_lost.items() if kept}
    return lost_records_warning({name: lost for name, (_, lost) in kept_and_lost.items()}, logged)


def test_the_warning_names_the_action_the_shares_and_the_cure():
    said = warning(usual=(1_980, 20), new=(1_300, 700))
    assert "'new' lost 35.0% of its records (700 of 2,000), and the other actions 1.0%" in said
    assert "replaces=" in said


def test_uneven_losses_are_found_in_every_shape():
    assert "'b'" in warning(a=(200, 9_800), b=(100, 9_900))  # nearly all is lost, and one keeps twice as much
    assert "'b'" in warning(a=(500, 0), b=(0, 500))
    assert "'whole'" in warning(whole=(1_000, 0), **{f"a{place}": (700, 300) for place in range(20)})


def test_losses_that_are_even_small_or_stray_bring_no_warning():
    assert warning(a=(700, 300), b=(7_000, 3_000)) is None
    assert warning(a=(990_000, 10_000), b=(1_000_000, 0)) is None
    assert warning(a=(5_000, 0), b=(5_000, 0), total=(0, 1)) is None
    assert warning(a=(100, 900)) is None


@pytest.mark.parametrize(("actions", "size", "share"), [(2, 100, 0.3), (50, 60, 0.2), (5, 2_000, 0.97)])
def test_chance_alone_seldom_brings_one(actions, size, share):
    draws = np.random.default_rng(0).binomial(size, share, (500, actions)).tolist()
    said = [warning(**{f"a{place}": (size - lost, lost) for place, lost in enumerate(draw)}) for draw in draws]
    assert sum(map(bool, said)) <= 3


def test_skipped_rows_count_by_their_weight_where_that_is_readable():
    body = "action,reward,n\na,1,1\na,NA,30\nb,1,-2\n,1,5\n"
    assert read(body, weight="n", skip=True).log.skipped == {"a": 30, "b": 1}


def test_an_uploads_skipped_rows_count_once_and_go_with_it(offers, database):
    def lost():
        with database.read() as connection:
            return losses.by_action(connection, offers.row().id)

    first = offers.upload(UNEVEN, on_error="skip")
    offers.learn(UNEVEN, on_error="skip")
    assert lost() == {"new": 140}
    assert any("'new' lost 35.0%" in said for said in offers.models()[1].evaluation.warnings)
    removal.take_back(database, offers.name, first.upload_id)
    assert lost() == {}


def test_the_library_warns_too():
    with pytest.warns(UserWarning, match="left out|'new' lost"):
        model = neuralcb.fit(UNEVEN, on_error="skip")
    assert any("'new' lost 35.0%" in said for said in model.evaluation.warnings)
