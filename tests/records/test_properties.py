"""What holds for any input."""

import contextlib
import csv
import gzip
import io
import json

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from neuralcb.errors import Refusal
from neuralcb.records.checks.cells import cell_value, id_text, number
from neuralcb.records.checks.distinct import QUICK_NUMBER
from neuralcb.records.checks.features import typed_values
from neuralcb.records.checks.rows import QUICK_ID
from neuralcb.records.checks.timestamps import QUICK_MICROSECONDS, microseconds
from neuralcb.records.contexts import to_json
from neuralcb.records.record_table import json_values
from tests.records.reader import contexts, ndjson, read
from tests.support.searching import examples

WORDS = [
    "#DIV/0!",
    "true",
    "FALSE",
    "N/A",
    "nan",
    "null",
    "None",
    "inf",
    "1e999",
    "-0",
    "007",
    "1.",
    ".5",
    "+1",
    "1e-7",
    "1E+15",
]
cells = st.one_of(
    st.sampled_from(WORDS),
    st.floats().map(repr),
    st.integers(-(10**17), 10**17).map(str),
    st.decimals(places=3, min_value=-9, max_value=9).map(str),
    st.text("0123456789.-+eE ", max_size=20),
    st.text("0123.,-()$€% ", max_size=8),
    st.text(st.characters(codec="ascii"), max_size=6),
    st.text(st.characters(codec="utf-8"), max_size=6),
    st.from_regex(
        r"20[0-9]{2}-[01][0-9]-[0-3][0-9][T ][0-2][0-9]:[0-6][0-9]:[0-6][0-9](\.[0-9]{1,7})?Z?", fullmatch=True
    ),
)


@examples(60)
@given(st.lists(cells, min_size=20, max_size=20))
def test_the_vectorised_readers_agree_with_the_plain_ones(texts):
    frame = pl.DataFrame({"cell": texts})
    for quick, plain in [
        (QUICK_NUMBER, number),
        (QUICK_ID, id_text),
        (QUICK_MICROSECONDS, microseconds),
    ]:
        for text, value in zip(texts, frame.select(quick).to_series(), strict=True):
            assert value is None or value == plain(text), text


@examples(60)
@given(st.lists(cells, min_size=20, max_size=20))
def test_a_cell_keeps_its_value_through_the_typed_columns(texts):
    """Digests hash the JSON, so it must be the same to the byte."""
    typed, _ = typed_values(pl.Series(texts))
    written = pl.select(pl.coalesce(json_values(column, value_type) for value_type, column in typed.items()))
    for text, value in zip(texts, written.to_series(), strict=True):
        with contextlib.suppress(ValueError):
            assert (value or "null") == to_json(cell_value(text)), text


# Any letter makes text no local number, and no array.
words = st.text(st.characters(codec="utf-8", exclude_characters="\r\x1e"), max_size=6).map("x{}".format)
numbers = st.floats(-1e14, 1e14)
row = st.fixed_dictionaries(
    {
        "text": st.none() | words | st.sampled_from(WORDS),
        "number": st.none() | numbers,
        "count": st.integers(-(2**63), 2**63 - 1),
        "flag": st.none() | st.booleans(),
        "embedding": st.none() | st.lists(numbers, max_size=3),
        "user": st.fixed_dictionaries({"name": st.none() | words}),
    }
)
rows = st.lists(row, min_size=1, max_size=4)
SCHEMA = {"text": str, "number": float, "count": int, "flag": bool}
SCHEMA |= {"embedding": pl.List(float), "user": pl.Struct({"name": str})}
FIELDS = {"action": "007", "reward": 0.1, "event_id": "e"}


def as_csv(records, separator):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(header := sorted(records[0], reverse=True))
    for record in records:
        writer.writerow(json.dumps(cell) if isinstance(cell, list | dict) else cell for cell in map(record.get, header))
    return text.getvalue()


@examples(15)
@given(rows)
def test_text_formats_give_the_same_records(features):
    nested, flat = [{"context": row} | FIELDS for row in features], [row | FIELDS for row in features]
    expected = read(ndjson(*nested)).stored
    for body in (json.dumps(nested), ndjson(*flat), as_csv(flat, ","), as_csv(flat, "\t"), as_csv(nested, ";")):
        assert read(body).stored == expected, body


@examples(2)
@given(st.lists(row, min_size=20, max_size=20))
def test_parquet_gives_the_same_records(features):
    frame = pl.DataFrame(features, schema=SCHEMA).with_columns(**{name: pl.lit(v) for name, v in FIELDS.items()})
    assert read(frame).stored == read(ndjson(*(row | FIELDS for row in features))).stored


GOOD_BODIES = [
    b'Title\nx,action.y,action,reward,timestamp,actions,event_id\n"1,5",[1],a,1,13/01/2024,a|b,1\n2,,b,0,,,2\n',
    b"x;action;reward;propensity\n1.234,5;a;1;0,5\n;b;0;\n",
    b'{"context":{"a":[1],"b":{"c":"d"}},"action":"a","reward":1,"actions":[{"id":"a"}]}\n{"x":1,"action":2,"reward":0}',
    b'[{"context":[1,2],"action":"a","reward":1,"action_features":{"a":1}},{"x":"y","action":"b","reward":0}]',
]
pieces = st.binary(max_size=3) | st.sampled_from(
    [*(bytes([mark]) for mark in b'",;\t|\n\r[]{}:.\\ \0\x1e-9'), b"", b"null", b"context", b"\xef\xbb\xbf", b"e308"]
)


@st.composite
def damaged_bodies(draw):
    body = draw(st.sampled_from(GOOD_BODIES))
    for _ in range(draw(st.integers(1, 4))):
        place = draw(st.integers(0, len(body)))
        body = body[:place] + draw(pieces) + body[place + draw(st.integers(0, 4)) :]
    return body


@examples(150)
@given(damaged_bodies() | st.lists(pieces).map(b"".join) | st.binary().map(gzip.compress), st.booleans())
def test_any_bytes_give_records_or_a_refusal(body, skip):
    try:
        result = read(body, skip=skip)
    except Refusal as refusal:
        json.dumps([refusal.detail, refusal.members], ensure_ascii=False, allow_nan=False).encode()
    else:
        assert len(result.contexts) == result.log.records
        assert None not in result["action"] + result["reward"]
        json.dumps(result.log.preview, allow_nan=False)
    with contextlib.suppress(Refusal):
        contexts(body)
