"""Past a limit, a request is refused before the work that it asks for."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.api import long_lists
from app.services.serving import tracked_size
from neuralcb import limits
from neuralcb.errors import TooLarge
from neuralcb.policy.decider import Policy
from neuralcb.policy.requests import BatchRequest
from neuralcb.settings import PolicySettings
from tests.support.processes import ok, refusal
from tests.support.records import repeated, with_ids
from tests.support.searching import examples

TEXT = st.text('"\\,[]{}aé', max_size=5)
VALUES = st.recursive(TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=25)


def items_of(value):
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


@examples(150)
@given(VALUES, st.integers(1, 4), st.sampled_from([3, 7, 1000]))
def test_items_are_counted_as_a_parser_counts_them(value, most, block_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(long_lists, "_BLOCK_BYTES", block_bytes)
        text = json.dumps(value)
        start = long_lists.first_long_list(text.encode(), most)
    assert (start is not None) == any(len(items_of(each)) > most for each in [value, *items_of(value)])
    if start is not None:
        assert len(json.JSONDecoder().raw_decode(text, start)[0]) > most


def test_a_huge_batch_is_refused_unparsed_and_as_a_long_one_is(server):
    policy, request = server.policy(baseline_action="gift"), b'{"context": {}},'
    long = policy.post("/decide/batch", content=b'{"requests": [' + request * limits.BATCH_ITEMS + b'{"context": {}}]}')
    huge = policy.post("/decide/batch", content=b'{"requests": [' + request * 200_000 + b"a parser would fail here")
    assert refusal(long, 422) == "requests: there may be at most 10,000 items; send fewer, or use several calls."
    assert huge.json() == long.json()
    full = {"requests": [{"context": {"note": '",' * 50}}] * limits.BATCH_ITEMS}
    assert len(ok(policy.post("/decide/batch", json=full))["decisions"]) == limits.BATCH_ITEMS


def test_a_tracked_batch_is_measured_before_it_is_scored():
    def measure(count, track=True):
        batch = BatchRequest(requests=[{"context": {}}] * count, actions=list(range(999)), track=track)
        tracked_size.refuse_early(Policy(PolicySettings(), None, None), batch.spelled_out())

    with pytest.raises(TooLarge) as refused:
        measure(10_000)
    assert refused.value.members == {"index": 8510}
    measure(8510)
    measure(10_000, track=False)


@pytest.mark.parametrize("track", [False, True])
def test_a_features_name_is_limited_wherever_it_stands(server, track):
    policy, longest = server.policy(baseline_action="gift"), "n" * limits.ID_CHARACTERS
    for place in (
        lambda name: {"context": {name: 1}},
        lambda name: {"context": {"address": {name: 1}}},
        lambda name: {"context": {}, "actions": [{"id": "gift", "features": {name: 1}}]},
    ):
        ok(policy.post("/decide", json=place(longest) | {"track": track}))
        assert "shorten it" in refusal(policy.post("/decide", json=place(longest + "n") | {"track": track}), 422)


def test_as_many_ids_as_promised_are_erased_in_one_request(server):
    policy, prefix = server.policy(), "9f1c2d3e-4b5a-6978-8695-a4b3c2d1"
    policy.upload(with_ids(repeated(3, "gift", 1), prefix))
    ids = [f"{prefix}{place}" for place in range(2, limits.BATCH_ITEMS + 2)]
    for unclear in ({}, {"event_ids": []}, {"event_ids": ids[:1], "before": "2020-01-01"}, {"event_ids": [*ids, 1]}):
        refusal(policy.post("/erase", json=unclear), 422)
    assert ok(policy.post("/erase", json={"event_ids": ids})) == {"deleted": 1}
    assert ok(policy.post("/erase", json={"before": "2200-01-01"})) == {"deleted": 2}
