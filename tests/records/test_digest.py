import hashlib
import struct

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from neuralcb.records.digest import digests
from neuralcb.records.record_table import CONTEXT_JSON, FIELDS
from tests.records.reader import read
from tests.support.searching import examples

HEADER = "b,a,action,reward,propensity,action.pct,actions,event_id,timestamp\n"
ROW = ["x", "1", "off10", "2.5", ".5", "10", "off10|none", "e", "2024-01-31"]
STORED = 148013591475728465  # databases hold such values


def test_a_digest_follows_content_alone():
    others = ["y", "", "none", "2.6", "", "", "", "another id", "2025-01-31"]
    rows = [ROW, *([*ROW[:place], other, *ROW[place + 1 :]] for place, other in enumerate(others))]
    found = read(HEADER + "".join(",".join(row) + "\n" for row in rows))["digest"]
    assert [digest == STORED for digest in found] == [True, *[False] * 7, True, True]


def as_defined(record):
    text = "\0".join(record[name] or "" for name in (CONTEXT_JSON, "action_features", "actions")).replace("e+", "e")
    if record["unit"] or record["weight"] not in (None, 1):
        text += f"\0{record['unit'] or ''}\0{record['weight'] or 1}"
    if record["outcome:spend"] is not None:
        text += f'\0{{"spend":{record["outcome:spend"]}}}'
    figures = struct.pack("<dd", record["reward"] + 0.0, record["propensity"] or 0.0)
    digest = hashlib.blake2b(figures + f"{record['action']}\0{text}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big", signed=True)


TEXT = st.text("e+1é😀", min_size=1, max_size=5)
RECORDS = st.fixed_dictionaries(
    {
        CONTEXT_JSON: TEXT,
        "action": TEXT,
        "reward": st.floats(allow_nan=False, allow_infinity=False),
        "propensity": st.none() | st.floats(0.001, 1),
        "weight": st.none() | st.integers(1, 3),
        "outcome:spend": st.none() | st.just(2.5),
    }
    | dict.fromkeys(["action_features", "actions", "unit"], st.none() | TEXT)
)


@examples(100)
@given(st.lists(RECORDS, min_size=1, max_size=4))
def test_the_digests_of_a_table_are_those_of_its_records(records):
    table = pl.DataFrame(records, {**FIELDS, CONTEXT_JSON: pl.String, "outcome:spend": pl.Float64})
    assert digests(table).to_list() == list(map(as_defined, records))
