import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuralcb.records.columns import Columns, oldest_names
from tests.records.reader import ndjson, read, refusal

KEPT = {"rename": {"cart": "basket"}}


def nested(*contexts, **fields):
    return ndjson(*({"context": context, "action": "a", "reward": 1} | fields for context in contexts))


@pytest.mark.parametrize(
    "body",
    [
        "Cart,action,reward\n5,a,1\n",
        "Export of Monday\nCart;action;reward\n5;a;1\n",
        "basket,cart,action,reward\n,5,a,1\n",
        "cart,basket,action,reward\n5,5,a,1\n",
        ndjson({"cart": 5, "action": "a", "reward": 1}),
        nested({" CART": 5}),
        nested({"cart": 5, "basket": None}),
        'context,action,reward\n"{""cart"": 5}",a,1\n',
    ],
)
@pytest.mark.parametrize("options", [{"rename": ["cart:Basket"]}, {"remembered": KEPT}])
def test_a_column_is_read_under_its_old_name(body, options):
    result = read(body, known={"basket"}, **options)
    assert (result.contexts, result.log.columns.rename) == ([{"basket": 5}], KEPT["rename"])
    assert "cart" not in result.warnings


def test_a_file_may_span_the_renaming():
    body = ndjson({"basket": 1, "action": "a", "reward": 1}, {"cart": 2, "action": "a", "reward": 1})
    assert read(body, remembered=KEPT).contexts == [{"basket": 1}, {"basket": 2}]


@pytest.mark.parametrize(
    "body", ["cart,basket,action,reward\n1,1,a,1\n2,3,a,1\n", nested({}, {}, {"cart": 2, "basket": 3})]
)
def test_two_columns_that_differ_are_never_merged(body):
    refused = refusal(body, remembered=KEPT)
    assert (refused.code, refused.members["line"], refused.members["column"]) == ("duplicate_column", 3, "basket")


@pytest.mark.parametrize(
    ("pair", "told"), [("cart:baskte", "'cart' as 'baskte'"), ("basket:cart", "'basket' as 'cart'")]
)
def test_a_pair_that_leads_to_no_earlier_column_is_named_as_the_cause(pair, told):
    assert f"rename reads {told}" in str(refusal("cart,action,reward\n5,a,1\n", known={"basket"}, rename=[pair]))


def test_keys_within_objects_are_renamed_by_their_dotted_names():
    pairs = ["home.town:home.city,home.zip:zip", "action.percent:action.pct", "cost:spend"]
    offers = [{"id": "a", "features": {"percent": 5}}, "b"]
    fields = {"action_features": {"percent": 5}, "actions": offers, "outcomes": {"cost": 3}}
    result = read(nested({"home": {"town": "Oslo", "zip": 7}, "town": "x"}, **fields), rename=pairs)
    assert result.contexts == [{"home": {"city": "Oslo"}, "zip": 7, "town": "x"}]
    assert (result["action_features"], result.outcomes) == (['{"pct":5}'], [{"spend": 3}])
    assert result["actions"] == ['[{"features":{"pct":5},"id":"a"},"b"]']
    flat = ndjson({"home": {"town": "Oslo"}, "action": "a", "reward": 1})
    assert read(flat, rename=["home.town:home.city"]).contexts == [{"home": {"city": "Oslo"}}]


@pytest.mark.parametrize(
    ("given_now", "expected"),
    [
        (["trolley:cart"], {"cart": "basket", "trolley": "basket"}),
        (["trolley:bag,bag:cart"], {"cart": "basket", "trolley": "basket", "bag": "basket"}),
        (
            ["Total (EUR, net):total", "utm:src:utm:source"],
            KEPT["rename"] | {"total (eur, net)": "total", "utm:src": "utm:source"},
        ),
        (["cart:"], {}),
        ([""], {}),
    ],
)
def test_pairs_add_to_those_that_are_remembered(given_now, expected):
    body = "trolley;Total (EUR, net);utm:src;action;reward\n1;2;x;a;1\n"
    assert read(body, remembered=KEPT, rename=given_now).log.columns.rename == expected


def test_a_request_may_use_either_name():
    body = "cart,x,offer,paid\n1,2,a,3\n"
    result = read(body, rename=["cart:basket,paid:revenue,offer:action"], reward="paid", ignore=["x,cart"])
    assert (result.contexts, result["reward"], result["action"]) == ([{}], [3], ["a"])
    assert (result.log.columns.reward, result.log.columns.ignore) == ("revenue", ["x", "basket"])


def test_the_fields_of_an_export_keep_their_names():
    assert read(nested({}), remembered={"rename": {"reward": "paid"}, "reward": "paid"})["reward"] == [1]


@pytest.mark.parametrize(
    ("pair", "code"),
    [
        ("cart", "bad_rename"),
        (":x", "bad_rename"),
        ("a:b:c", "bad_rename"),
        ("x:y,y:x", "bad_rename"),
        ("x:" + "y" * 300, "bad_rename"),
        ("z:y", "unknown_column"),
    ],
)
def test_a_bad_pair_is_refused(pair, code):
    assert refusal("x,action,reward\n1,a,1\n", rename=[pair]).code == code


def test_a_pair_without_effect_is_pointed_out():
    assert "no effect on 'basket'" in read("cart,action,reward\n1,a,1\n", rename=["basket:cart"]).warnings
    assert "no effect on 'crat'" in read(nested({"cart": 1}), rename=["crat:basket"]).warnings


def test_a_new_column_beside_a_lacking_one_suggests_the_pair():
    assert refusal("cart,action,reward\n1,a,1\n", known={"basket"}).members["options"]["rename"] == "cart:basket"


@given(st.dictionaries(st.sampled_from("abcdef"), st.sampled_from("abcdefg")))
def test_a_name_leads_to_the_end_of_its_chain(steps):
    ends = {name: name for name in steps}
    for _ in steps:
        ends = {name: steps.get(end, end) for name, end in ends.items()}
    if any(steps.get(end, end) != end for end in ends.values()):
        with pytest.raises(ValueError, match="circle"):
            Columns(rename=steps)
    else:
        assert oldest_names(steps) == {name: end for name, end in ends.items() if name != end}


def test_a_cell_too_deep_to_be_rewritten_is_named():
    body = 'action,reward,context\na,1,"{""new"":1,""z"":' + "[" * 300 + "]" * 300 + '}"\n'
    refused = refusal(body, rename=["new:old"])
    assert (refused.code, refused.members["line"]) == ("nested_too_deep", 2)
