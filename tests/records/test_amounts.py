import pytest

from neuralcb.records.formats import text_blocks
from neuralcb.records.values import read_reward, read_text, read_value
from tests.records.reader import contexts, ndjson, read, refusal


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("$1,200.50", 1200.5),
        ("$1,200", 1200),
        ("$3.459", 3.459),
        ("$.50", 0.5),
        ("-$4.50", -4.5),
        ("$-4.50", -4.5),
        ("($4.50)", -4.5),
        (" $ (1,204.50)", -1204.5),
        ("(4.50)", -4.5),
        ("(4,50 €)", -4.5),
        ("4.50-", -4.5),
        (" $ -   ", 0),
        ("12,50 €", 12.5),
        ("1.200 €", 1200),
        ("1.200,50\u00a0€", 1200.5),
        ("1 200,50 zł", 1200.5),
        ("€1,200", 1200),
        ("CHF 1'200.50", 1200.5),
        ("R$ 1.200,50", 1200.5),
        ("₹1,20,000", 120_000),
        ("12 USD", 12),
        ("1.234,50 kr.", 1234.5),
        ("Rs. 1,234.50", 1234.5),
        ("1,234円", 1234),
        ("1.234,- €", 1234),
        ("–$5", -5),
        ("%41,1", 0.411),
        ("1,200.50", 1200.5),
        ("12%", 0.12),
        ("7.3%", 0.073),
        ("-0,5 %", -0.005),
        ("(12%)", -0.12),
    ],
)
def test_an_amount_is_a_number(text, number):
    assert read_text(text) == number


@pytest.mark.parametrize(
    "text",
    [
        *["$", "%", "-", "$5 - $10", "$5-10", "$5+", "<5%", "10% off", "$5k", "$5€", "(4.50", "4.50)", "(-4)", "--$4"],
        "CAD100",
        *["(030)", "(555) 123", "555 123", "1,2", "10-", "1.2.3", "$1,2,3", "$05", "1,200 €", "€1.200", "12,345%"],
    ],
)
def test_what_only_looks_like_one_or_is_ambiguous_stays_text(text):
    assert read_text(text) == text


def test_a_long_whole_number_is_a_code_however_it_comes():
    assert read_value(4_000_000_000_000_001) == read_value("4000000000000001") == "4000000000000001"


def test_a_reward_may_be_an_answer_or_an_amount():
    cells = ["yes", "No", "Y", "n", "$1.50", "(2)"]
    expected = [1, 0, 1, 0, 1.5, -2]
    assert list(map(read_reward, cells)) == expected
    assert read("action,reward\n" + "".join(f"a,{cell}\n" for cell in cells))["reward"] == expected


def test_costs_and_propensities_may_be_amounts():
    result = read("action,reward,postage,propensity\na,$10.00,$0.25,25%\n", cost="postage")
    assert (result["reward"], result["propensity"]) == ([9.75], [0.25])


@pytest.mark.parametrize(
    ("cells", "options", "numbers"),
    [
        (["1,459 €", "0,99 €"], {}, [1.459, 0.99]),
        (["1,459 €", "0.99 €"], {}, [1459, 0.99]),
        (["$1.200", "$1.200.000"], {}, [1200, 1_200_000]),
        (["$1,200", "12,50 €"], {}, [1200, 12.5]),
        (["1,459 €"], {"decimal": "comma"}, [1.459]),
        (["1.459 €"], {"decimal": "point"}, [1.459]),
    ],
)
def test_the_file_settles_what_an_amount_leaves_open(cells, options, numbers):
    records = [{"x": cell, "action": "a", "reward": 1} for cell in cells]
    nested = [{"context": {"x": cell}, "action": "a", "reward": 1} for cell in cells]
    for body in (
        ndjson(*records),
        ndjson(*nested),
        "x\taction\treward\n" + "".join(f"{cell}\ta\t1\n" for cell in cells),
    ):
        assert [context["x"] for context in read(body, **options).contexts] == numbers


@pytest.mark.parametrize(("amount", "beside"), [("1.200 €", "0.25"), ("$1,200", "1,2")])
def test_plain_numbers_do_not_overrule_how_an_amount_is_usually_written(amount, beside):
    result = read(f"x\ty\taction\treward\n{amount}\t{beside}\ta\t{amount}\n")
    assert (result.contexts[0]["x"], result["reward"]) == (1200, [1200])
    assert f"'{amount}' was taken to group thousands" in result.warnings


def test_one_unit_never_has_two_marks(monkeypatch):
    monkeypatch.setattr(text_blocks, "TABLE_BYTES", 1)
    body = "x\taction\treward\n" + "1.586 $\ta\t1\n" * 50 + "12,50 $\ta\t1\n"
    assert refusal(body).members["options"] == {"decimal": "comma"}
    assert read(body, decimal="comma").contexts[0] == {"x": 1586}


def test_a_percentage_without_its_sign_is_warned_of():
    assert "mixes units, as in '12%' and '15'" in read("x,action,reward\n12%,a,1\n15,a,1\n").warnings
    assert not read("x,action,reward\n12%,a,1\n0.15,a,1\n0,a,1\n").warnings


def test_a_file_of_contexts_sends_amounts_as_written_unless_the_file_changes_their_meaning():
    """Models of format 1 know them as text."""
    [row] = contexts('fee\tprice\tuser\tn\n$5\t1,200 €\t{"Use": "12%"}\t(4)\n', decimal="comma")
    assert row.context == {"fee": "$5", "price": 1.2, "user": {"use": "12%"}, "n": "(4)"}
    assert contexts(ndjson({"context": {"Fee": "$5", "n": "4"}}))[0].context == {"fee": "$5", "n": 4}


def test_the_text_of_a_typed_file_groups_thousands_once_the_point_is_given():
    body = ndjson({"x": "1,911", "action": "a", "reward": 1})
    assert "If they are amounts" in read(body).warnings
    assert read(body, decimal="point").contexts == [{"x": 1911}]


def test_an_ambiguous_reward_asks_for_the_decimal_mark():
    assert "decimal=comma" in refusal("action\treward\na\t1,200 €\n").detail


@pytest.mark.parametrize(
    "body", ["action,reward,cost\na,$5,0\nb,£5,0\n", "action,reward,cost\na,$5,1 €\n", "action,reward,cost\na,$5,5%\n"]
)
def test_rewards_in_two_units_are_refused(body):
    assert refusal(body, cost="cost", skip=True).code == "mixed_units"


def test_a_context_in_two_currencies_is_warned_of():
    records = [{"context": {"a": {"fee": fee}, "tax": "$1"}, "action": "a", "reward": 1} for fee in ("$5", "5 €")]
    assert "'a.fee' mixes currencies" in read(ndjson(*records)).warnings
    assert not read(ndjson(*records), ignore=["a"]).warnings
    assert not read("fee,action,reward\n$5,a,1\n6 USD,a,1\n7,a,1\n").warnings


@pytest.mark.parametrize("cell", ["R 12.50", "12 kg", "$12.3K"])
def test_an_amount_in_an_unknown_unit_is_warned_of(cell):
    assert "If they are amounts" in read(f"x,action,reward\n{cell},a,1\n").warnings


def test_costs_that_are_all_negative_are_warned_of():
    assert "No cost is above 0" in read("action,reward,fee\na,$12,($5)\nb,$3,0\n", cost="fee").warnings
    assert not read("action,reward,fee\na,$12,($5)\nb,$3,$1\n", cost="fee").warnings


def test_a_row_to_decide_on_has_its_timestamp_if_that_can_be_read():
    rows = contexts("x,timestamp\n1,2024-01-31\n2,soon\n")
    assert [(row.context, row.timestamp and row.timestamp.day) for row in rows] == [({"x": 1}, 31), ({"x": 2}, None)]
