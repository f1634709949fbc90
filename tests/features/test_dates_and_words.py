import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from neuralcb.features.recognition import MOST_WORDS
from neuralcb.features.statistics import FeatureStatistics
from neuralcb.records.context_columns import ContextColumns

DECIDED = [datetime(2025, 3, 1, 9, tzinfo=UTC) + timedelta(days=row) for row in range(200)]
TIMES = np.array([moment.timestamp() for moment in DECIDED])
TENURES = [row * 7 % 400 for row in range(200)]
JOINED = [(moment - timedelta(days)).replace(hour=0) for moment, days in zip(DECIDED, TENURES, strict=True)]


def encoder_for(values, times=None, name="signup_date"):
    statistics = FeatureStatistics()
    statistics.add(ContextColumns.of([{name: value} for value in values], times))
    return FeatureStatistics.from_json(statistics.to_json()).encoder({})


@pytest.mark.parametrize(
    "write",
    [
        *(lambda day, form=form: day.strftime(form) for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y")),
        *(lambda day, form=form: day.strftime(form) for form in ("%m/%d/%y", "%d-%b-%y", "%d%b%Y", "%a, %d %b %Y")),
        lambda day: int(f"{day:%Y%m%d}"),
        lambda day: (day - datetime(1899, 12, 30, tzinfo=UTC)).days,
        lambda day: day.isoformat(),
        lambda day: f"{day - timedelta(hours=7):%Y-%m-%d %H:%M:%S}.000 -0700",
        lambda day: f"{day:%m/%d/%Y, %I:%M:%S %p}",
        lambda day: int(day.timestamp() * 1000),
    ],
)
def test_a_date_is_its_distance_from_the_decision(write):
    encoder = encoder_for(list(map(write, JOINED)), TIMES)
    inputs = encoder.encode([{"signup_date": write(day)} for day in JOINED], times=TIMES.tolist()).inputs
    assert encoder.features[0].type == "date"
    assert np.allclose(inputs[:, 0], (TENURES - np.mean(TENURES)) / np.std(TENURES), atol=1e-5)
    in_iso = encoder.encode([{"signup_date": str(day.date())} for day in JOINED], times=TIMES.tolist()).inputs
    assert np.array_equal(inputs, in_iso)


def test_a_request_without_a_time_is_decided_now():
    encoder, context = encoder_for([str(day) for day in JOINED], TIMES), {"signup_date": "2020-01-01"}
    days = (datetime.now(UTC) - datetime(2020, 1, 1, tzinfo=UTC)).days
    assert f"is {days} days before the decision, far outside" in encoder.encode([context]).warnings[0][0]
    assert "should be a date" in encoder.encode([{"signup_date": "soon"}]).warnings[0][0]


@pytest.mark.parametrize(
    ("values", "times", "note"),
    [
        ([str(day) for day in JOINED], None, "timestamp=COLUMN"),
        ([f"{row % 12 + 1}/{row % 5 + 1}/2024" for row in range(200)], TIMES, "order of day and month"),
        (["13/01/2024", "01/13/2024", "14/01/2024", "13/02/2024"] * 50, TIMES, "order of day and month"),
        ([str(moment.date()) for moment in DECIDED], TIMES, "same distance"),
    ],
)
def test_dates_that_cannot_be_used_say_why(values, times, note):
    [feature] = encoder_for(values, times).features
    assert feature.type == "ignore"
    assert note in feature.note


@pytest.mark.parametrize(("other", "every"), [("never", 1), ("0000-00-00", 4)])
def test_a_word_among_dates_counts_as_missing(other, every):
    values = [str(day) if row % 5 < every else other for row, day in enumerate(JOINED)]
    [feature] = encoder_for(values, TIMES).features
    assert (feature.type, feature.missing_share) == ("date", pytest.approx(1 - every / 5))


def test_birth_dates_are_the_same_as_pandas_writes_them_in_json():
    born = [datetime(1960, 1, 2, tzinfo=UTC) + timedelta(61 * row) for row in range(200)]
    as_numbers, as_text = [day.timestamp() * 1000 for day in born], [str(day) for day in born]
    encoder, times = encoder_for(as_numbers, TIMES, "dob"), TIMES.tolist()
    first, second = (encoder.encode([{"dob": day} for day in days], times=times) for days in (as_numbers, as_text))
    assert np.array_equal(first.inputs, second.inputs)
    assert not any(second.warnings)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("sales_to_date", [20_000 + 97 * tenure for tenure in TENURES], "number"),
        ("salary", [20_000 + 97 * tenure for tenure in TENURES], "number"),
        ("version", [f"2.{row % 3 + 1}.{row % 2 + 10}" for row in range(200)], "category"),
        ("fee", [f"${tenure}.50" if tenure % 3 == 0 else "-" for tenure in TENURES], "number"),
    ],
)
def test_what_is_no_date(name, values, kind):
    assert encoder_for(values, TIMES, name).features[0].type == kind


def test_dates_after_the_decision_are_pointed_out():
    [feature] = encoder_for([str(day + timedelta(400)) for day in JOINED], TIMES).features
    assert "In 200 records it lies after the decision" in feature.note


def sentences(words, count, length=5):
    draw = random.Random(0)
    return [" ".join(draw.choices(words, k=length)) for _ in range(count)]


def test_free_text_is_its_words_whatever_their_case_and_order():
    encoder = encoder_for(sentences(["late", "box", "größe", "price", "moved", "happy", "refund"], 500), name="note")
    encoded = encoder.encode(
        [{"note": "Late box, GRÖSSE 44!"}, {"note": "größe unheardof box late"}, {"note": "happy"}]
    )
    assert encoded.inputs.sum(axis=1).tolist() == [3, 3, 1]
    assert np.array_equal(encoded.inputs[0], encoded.inputs[1])
    assert not encoded.novelty.any()
    assert not any(encoded.warnings)


def test_the_words_are_bounded():
    words = [first + second for first in "abcdefghijklmnopqrstuvwxyz" for second in "abcdefghijklmnopqrstuvwxyz"]
    assert encoder_for(sentences(words, 3_000)).width == MOST_WORDS


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (sentences(["big", "red", "wool"], 3_000, length=4), "category"),
        ([f"{name} {number}" for number, name in enumerate(["Ann Lee", "Bo Chan"] * 200)], "ignore"),
        ([text.replace(" ", "") for text in sentences(list("価格高配送遅返金満足"), 400, length=6)], "text"),
        ([f"2024-01-30 {text}" for text in sentences(["late", "box", "price", "moved", "happy"], 400)], "text"),
    ],
    ids=["names of products", "names of people", "Japanese", "notes that begin with a date"],
)
def test_what_counts_as_free_text(values, kind):
    assert encoder_for(values).features[0].type == kind
