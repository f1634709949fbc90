import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from neuralcb.evaluation.gaps import find_gaps
from neuralcb.evaluation.grid import Grid
from neuralcb.records.log import Records
from neuralcb.records.values import Offer
from tests.evaluation.handmade import encoder_for

OFFERS = ["none", "off10", "off30"]
SMALLER = OFFERS[:2]


def customers(count, seed=0, **columns):
    draw = random.Random(seed)
    return [
        {
            "plan": draw.choices(["basic", "plus", "pro"], [3, 5, 2])[0],
            "city": f"city {draw.randrange(30)}",
            "age": draw.randrange(18, 80),
            "usage": draw.gauss(0, 1),
        }
        | {name: make(draw) for name, make in columns.items()}
        for _ in range(count)
    ]


def logged(contexts, offers, seed=0, **fields):
    """The logger draws evenly from `offers(context)`."""
    draw = random.Random(1000 + seed)
    return Records.of(contexts, [draw.choice(offers(each)) for each in contexts], [0] * len(contexts), **fields)


def withheld(contexts, is_left_out, **fields):
    return logged(contexts, lambda each: SMALLER if is_left_out(each) else OFFERS, **fields)


def gaps_of(records):
    counts = Counter()
    for action, count in zip(records.actions, records.counts.tolist(), strict=True):
        counts[action] += round(count)
    return find_gaps(Grid(encoder_for(records.contexts), records), counts, seed=0)


def found(records):
    return [(gap.when, gap.actions) for gap in gaps_of(records)]


def is_basic(context):
    return context["plan"] == "basic"


@pytest.mark.parametrize(
    ("count", "is_left_out", "when"),
    [
        (400, is_basic, {"plan": "basic"}),
        (1000, lambda each: each["plan"] != "pro", {"plan": ["basic", "plus"]}),
        (2000, lambda each: 30 <= each["age"] < 40, {"age": {"from": 30, "below": 40}}),
        (1000, lambda each: each["plan"] == "plus" and each["age"] >= 60, {"plan": "plus", "age": {"from": 60}}),
    ],
    ids=["a value", "a list", "a band", "a corner"],
)
def test_a_group_that_never_got_the_largest_offer_is_named(count, is_left_out, when):
    contexts = customers(count)
    [gap] = gaps_of(withheld(contexts, is_left_out))
    assert (gap.when, gap.actions) == (when, ["off30"])
    assert gap.share == pytest.approx(np.mean(list(map(is_left_out, contexts))))


@pytest.mark.parametrize(
    ("make", "left_out", "condition"),
    [
        (lambda draw: draw.choice([None, draw.random(), draw.random()]), [None], None),
        (lambda draw: draw.choice(["unknown", None, *draw.sample(range(99), 5)]), ["unknown", None], ["unknown", None]),
        (lambda draw: draw.choice([["vip"], ["vip", "app"], ["app"], ["new"]]), [["vip"], ["vip", "app"]], "vip"),
        (lambda draw: draw.choice([["vip"], ["vip", "app"], ["app"], None]), [None], None),
        (lambda draw: draw.random() < 0.7, [False], False),
    ],
    ids=["missing", "a word among numbers", "a tag", "missing tags", "a boolean"],
)
def test_a_group_is_named_as_the_log_wrote_it(make, left_out, condition):
    records = withheld(customers(1000, field=make), lambda each: each["field"] in left_out)
    assert found(records) == [({"field": condition}, ["off30"])]


def test_a_small_corner_is_found_in_most_short_logs():
    logs = [withheld(customers(1000, seed), lambda x: x["plan"] == "plus" and x["age"] >= 60) for seed in range(10)]
    assert sum(bool(found(records)) for records in logs) >= 8


def test_a_few_exceptions_neither_hide_a_gap_nor_narrow_it():
    contexts = customers(5000)
    records = withheld(contexts, is_basic)
    for row in [row for row, each in enumerate(contexts) if is_basic(each)][:6]:
        records.actions[row] = "off30"
    assert found(records) == [({"plan": "basic"}, ["off30"])]


def test_a_fixed_rule_leaves_gaps_everywhere_and_the_largest_comes_first():
    records = logged(customers(1000), lambda each: ["off30" if is_basic(each) else "none"])
    assert found(records) == [({"plan": ["plus", "pro"]}, ["off30"]), ({"plan": "basic"}, ["none"])]


@pytest.mark.parametrize(
    "offers",
    [
        lambda _: OFFERS,
        lambda _: ["none"] * 18 + OFFERS,
        lambda _: [f"item {number}" for number in range(20)],
        lambda each: SMALLER * 4 + ["off30"] if is_basic(each) else OFFERS,
    ],
    ids=["evenly", "a small test group", "many actions", "less often for some"],
)
def test_a_randomised_log_has_no_gaps(offers):
    assert [gap for seed in range(12) for gap in found(logged(customers(2000, seed), offers, seed))] == []


def test_one_draw_for_each_customer_is_not_taken_for_many():
    draws, rows = logged(customers(60), lambda _: OFFERS), np.arange(60).repeat(40)
    assert found(draws.take(rows))
    assert found(replace(draws.take(rows), units=rows.astype(np.uint64) + 1)) == []


def test_an_action_is_not_missed_where_it_was_not_eligible():
    contexts = customers(1000)
    smaller, every = ([Offer(action) for action in actions] for actions in (SMALLER, OFFERS))
    assert found(withheld(contexts, is_basic, eligible=[smaller if is_basic(x) else every for x in contexts])) == []
    assert found(withheld(contexts, is_basic, eligible=[every] * 1000)) == [({"plan": "basic"}, ["off30"])]


def test_an_action_that_was_on_offer_and_never_taken_is_a_gap_for_everyone():
    [gap] = gaps_of(logged(customers(300), lambda _: SMALLER, eligible=[list(map(Offer, OFFERS))] * 300))
    assert (gap.when, gap.actions, gap.share) == ({}, ["off30"], 1)


def test_rows_count_by_their_weight():
    cells = [(plan, offer) for plan in ("basic", "plus") for offer in OFFERS if (plan, offer) != ("basic", "off30")]
    records = Records.of([{"plan": plan} for plan, _ in cells], [offer for _, offer in cells], [0] * 5)
    assert found(records) == []
    [gap] = gaps_of(replace(records, counts=np.array([100.0, 100, 200, 200, 200])))
    assert (gap.when, gap.actions, gap.share) == ({"plan": "basic"}, ["off30"], 0.25)


def test_a_gap_is_found_among_many_features():
    contexts = customers(1000, **{f"x{number}": lambda draw: draw.random() for number in range(60)})
    assert found(withheld(contexts, lambda each: each["x47"] >= 0.7)) == [({"x47": {"from": 0.7}}, ["off30"])]


def twenty_values(name, write, **fields):
    """Three of them never got the largest offer."""
    left_out = [write(number) for number in (3, 4, 5)]
    return withheld([{name: write(row % 20)} for row in range(2000)], lambda each: each[name] in left_out, **fields)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("customer_id", "C{}".format),
        ("customer_id", lambda number: f"C{number // 3}"),
        ("cust_id", lambda number: 1000 + 7 * number % 20),
        ("member_no", lambda number: 1000 + number),
        ("account", "A{}".format),
        ("name", "Ann {}".format),
        ("phone", lambda number: 4_915_100_000 + 7919 * number),
        ("reply_to", "ann{}@example.org".format),
        ("users", lambda number: [f"U{number}"]),
    ],
)
def test_what_stands_for_a_person_is_never_quoted(name, write):
    assert found(twenty_values(name, write)) == []


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("store_id", "S{}".format),
        ("product_name", "Box {}".format),
        ("minutes_on_phone", lambda number: 10 * number),
        ("customer", lambda number: "new" if 3 <= number <= 5 else "returning"),
        ("has_phone_number", lambda number: int(3 <= number <= 5)),
    ],
)
def test_a_name_that_only_sounds_personal_is_quoted(name, write):
    assert [list(when) for when, _ in found(twenty_values(name, write))] == [[name]]


@pytest.mark.parametrize("write", ["N{}".format, lambda number: 30_000 + 1013 * number], ids=["values", "ranges"])
def test_no_value_or_range_that_may_be_quoted_holds_fewer_than_five_units(write):
    units = np.arange(2000, dtype=np.uint64) % 20 + 1
    for records, can_be_one in [(twenty_values("x", write), True), (twenty_values("x", write, units=units), False)]:
        [axis] = Grid(encoder_for(records.contexts), records).all_axes()
        sizes = [len(set(units[axis.codes == slot])) for slot in range(len(axis.values or axis.edges))]
        assert min(sizes, default=5) == (1 if can_be_one else 5)
