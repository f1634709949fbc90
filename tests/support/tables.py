"""Whole tables as users hold them, made up from a seed, and saved in every format."""

import csv
import io
import json
import random
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import openpyxl
import polars as pl
from hypothesis import strategies as st

WORDS = "late box price too high moved house called again very happy wants refund".split()  # noqa: SIM905
START = datetime(2024, 1, 1, tzinfo=UTC)

# Each makes one value from a random generator and the row's number.
COLUMNS = {
    "number": lambda draw, _: round(draw.gauss(0, 3), 4),
    "count": lambda draw, _: draw.randrange(50),
    "skewed": lambda draw, _: round(draw.lognormvariate(0, 4), 6),
    "huge": lambda draw, _: draw.choice([1.5, 2.5, 1e300, -1e-300]),
    "flag": lambda draw, _: draw.random() < 0.3,
    "word": lambda draw, _: draw.choice(["north", "South", "Zoë", 'say "hi"', "a,b", "東京"]),
    "many_words": lambda draw, _: f"city {draw.randrange(120)}",
    "store_id": lambda draw, _: draw.choice([11, 12, 13]),
    "children": lambda draw, _: draw.choice([0, 1, 2, "3+"]),
    "zip": lambda draw, _: draw.choice(["01067", "10115", "80331"]),
    "member": lambda draw, _: draw.choice([True, False, "unknown"]),
    "tariff": lambda draw, _: 4_000_000_000_000_001 + draw.randrange(3),
    "customer": lambda _, row: f"C{row}",
    "row": lambda _, row: row,
    "constant": lambda *_: 7,
    "constant_word": lambda *_: "same",
    "empty": lambda *_: None,
    "dirty": lambda draw, _: "see note" if draw.random() < 0.05 else draw.randrange(1000),
    "fee": lambda draw, _: f"${draw.uniform(0, 3000):,.2f}",
    "price": lambda draw, _: f"{draw.uniform(0, 90):.2f} €".replace(".", ","),
    "ratio": lambda draw, _: "#DIV/0!" if draw.random() < 0.2 else draw.randrange(99) / 8,
    "rent": lambda draw, _: f"{draw.randrange(500, 3000):,} zł".replace(",", "."),
    "usage": lambda draw, _: f"{draw.random():.1%}",
    "balance": lambda draw, _: draw.choice(["({:.2f})", "{:.2f}"]).format(draw.uniform(1, 90)),
    "joined": lambda draw, _: date(2023, 12, 31) - timedelta(draw.randrange(900)),
    "renewed": lambda draw, _: f"{draw.randrange(1, 29):02}/{draw.randrange(1, 13):02}/2023",
    "note": lambda draw, _: " ".join(draw.choices(WORDS, k=draw.randrange(1, 8))),
    "tags": lambda draw, _: draw.sample(["new", "vip", "app"], draw.randrange(3)),
    "coded_tags": lambda draw, _: draw.sample([11, 12, 13, 14], draw.randrange(4)),
    "mixed_tags": lambda draw, _: draw.sample(["a", 2, True, 2.5], draw.randrange(1, 4)),
    "embedding": lambda draw, _: [round(draw.gauss(0, 1), 3) for _ in range(4)],
    "ragged": lambda draw, _: [round(draw.random(), 3) for _ in range(draw.randrange(4))],
    "address": lambda draw, _: {"floor": draw.randrange(4), "kind": draw.choice(["flat", "house", None])},
    "anything": lambda draw, _: draw.choice([1, 2.5, "text", True, [1, 2], {"a": 1}]),
}
REWARDS = {
    "clicks": lambda draw: int(draw.random() < 0.2),
    "noise": lambda draw: round(draw.gauss(5, 2), 3),
    "constant": lambda _: 1,
    "never": lambda _: 0,
    "rare_sales": lambda draw: 100 if draw.random() < 0.02 else -0.1,
    "tiny": lambda draw: draw.randrange(9) / 1e9,
    "vast": lambda draw: draw.randrange(9) * 1e12,
    "answers": lambda draw: draw.choice(["yes", "No", "Y", "n"]),
    "booleans": lambda draw: draw.random() < 0.5,
    "ledger": lambda draw: draw.choice(["(${:.2f})", "${:,.2f}"]).format(draw.uniform(1, 2000)),
}
ACTIONS = [["only"], ["a", "b"], [1, 2, 3], ["10%", "20%", "none"]]


@dataclass(frozen=True)
class Table:
    columns: dict  # by name: its kind, and the share of values that are missing
    reward: str
    actions: list
    is_timed: bool
    rows: int
    seed: int

    def records(self):
        draw, records = random.Random(self.seed), []
        for row in range(self.rows):
            record = {
                name: None if draw.random() < missing else COLUMNS[kind](draw, row)
                for name, (kind, missing) in self.columns.items()
            }
            record |= {"action": draw.choice(self.actions), "reward": REWARDS[self.reward](draw)}
            records.append(record | ({"timestamp": START + timedelta(hours=row)} if self.is_timed else {}))
        return records


_column = st.tuples(st.sampled_from(list(COLUMNS)), st.sampled_from([0, 0, 0.1, 0.9]))


@st.composite
def tables(draw, rows=(1, 30, 300)):
    columns = dict(draw(st.lists(_column, max_size=12)))
    return Table(
        {kind: (kind, missing) for kind, missing in columns.items()},
        draw(st.sampled_from(list(REWARDS))),
        draw(st.sampled_from(ACTIONS)),
        draw(st.booleans()),
        draw(st.sampled_from(rows)),
        draw(st.integers(0, 999)),
    )


@st.composite
def successors(draw, first):
    """A later upload, in which one column has gone, one has changed its type, and one is new."""
    names = list(first.columns)
    columns = {name: first.columns[name] for name in names[1:]} | {name: draw(_column) for name in [*names[-1:], "new"]}
    actions = draw(st.sampled_from([first.actions, ["a", "z"]]))
    return Table(columns, first.reward, actions, first.is_timed, max(1, first.rows // 3), first.seed + 1000)


def context_of(record):
    """As a request would give it."""
    context = {name: value for name, value in record.items() if name not in ("action", "reward", "timestamp")}
    return json.loads(json.dumps(context, default=_as_text))


def _as_text(value):
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str) or value is None else json.dumps(value)


def as_csv(records):
    text = io.StringIO()
    csv.writer(text).writerows([list(records[0]), *(map(_as_text, record.values()) for record in records)])
    return text.getvalue().encode()


def as_ndjson(records):
    return "".join(json.dumps(record, default=_as_text) + "\n" for record in records).encode()


def as_json_with_contexts(records):
    fields = [{name: value for name, value in each.items() if name not in context_of(each)} for each in records]
    nested = [own | {"context": context_of(record)} for own, record in zip(fields, records, strict=True)]
    return json.dumps(nested, default=_as_text).encode()


def as_parquet(records):
    """A column has one type, so one that mixes them is text."""
    columns = {name: [record[name] for record in records] for name in records[0]}
    for name, values in columns.items():
        types = {type(value) for value in values if value is not None}
        if len(types) > 1 or (list in types and len({type(item) for items in values for item in items or ()}) > 1):
            columns[name] = list(map(_as_text, values))
    pl.DataFrame(columns, strict=False).write_parquet(file := io.BytesIO())
    return file.getvalue()


def as_workbook(records):
    def cell(value):
        is_too_long = isinstance(value, int) and value > 1e15  # a spreadsheet keeps 15 digits of a number
        if isinstance(value, list | dict) or is_too_long:
            return _as_text(value)
        return value.replace(tzinfo=None) if isinstance(value, datetime) else value

    book = openpyxl.Workbook()
    for row in [list(records[0]), *(list(map(cell, record.values())) for record in records)]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


FORMATS = [as_csv, as_ndjson, as_json_with_contexts, as_parquet, as_workbook]
