"""Cells that each hold a whole context."""

from collections import defaultdict
from collections.abc import Collection
from itertools import repeat
from typing import Any

import orjson
import polars as pl

from neuralcb.records.amounts import LONGEST_AMOUNT, read_amount
from neuralcb.records.checks import cells as one_cell
from neuralcb.records.checks.local_amounts import UNIT
from neuralcb.records.checks.local_numbers import NumberStyle
from neuralcb.records.checks.units import Units
from neuralcb.records.contexts import flatten, name_of, read_features
from neuralcb.records.formats.table import JSON_MARK
from neuralcb.records.record_table import context_table, is_sparse, nulls, typed_columns
from neuralcb.records.values import Context, feature_name, read_value


def read_whole_contexts(cells: pl.Series, ignored: Collection[str]) -> tuple[pl.DataFrame, pl.Series]:
    """The table of these contexts, and for each cell its error, if it has one."""
    texts = cells.fill_null("{}").str.strip_prefix(JSON_MARK).to_list()
    if (table := _by_feature(texts, ignored)) is not None:
        return table, nulls(len(cells), pl.String())
    contexts: list[Context] = []
    messages: list[str | None] = [None] * len(cells)
    for place, cell in enumerate(cells.to_list()):
        try:
            contexts.append(one_cell.context(cell or "", ignored))
        except ValueError as error:
            contexts.append({})
            messages[place] = str(error)
    return context_table(contexts), pl.Series(messages, dtype=pl.String)


def _by_feature(texts: list[str], ignored: Collection[str]) -> pl.DataFrame | None:
    """Several times quicker than context by context. None unless all are sound, flat, and much alike."""
    try:
        objects = list(map(orjson.loads, texts))
        if set(map(type, objects)) != {dict}:
            return None
        keys = [key for key in set().union(*objects) if feature_name(key) not in ignored]
        names = list(read_features(dict.fromkeys(keys, 0)))
    except ValueError:
        return None
    if is_sparse(len(keys) * len(objects), sum(map(len, objects))):
        return None
    by_feature = {}
    for key, name in zip(keys, names, strict=True):
        values = list(map(dict.get, objects, repeat(key)))
        types = set(map(type, values)) - {type(None)}
        if types & {list, dict}:
            return None
        read = {text: read_value(text) for text in set(values)}.get if types == {str} else read_value
        by_feature[name] = list(map(read, values))
    return typed_columns(by_feature, len(objects))


def with_plain_amounts(cells: pl.Series, ignored: Collection[str], style: NumberStyle, units: Units) -> pl.Series:
    """The cells, spelled so that they mean the same without their file. The rules are those of flat columns."""
    places = cells.str.contains(UNIT + r"|\\u").arg_true()
    if not _may_hold_amounts(cells.gather(places)):
        return cells
    contexts = {place: one_cell.parse_cell(cell) for place, cell in zip(places, cells.gather(places), strict=True)}
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for context in contexts.values():
        if isinstance(context, dict):
            used = {key: value for key, value in context.items() if name_of(key) not in ignored}
            for name, value in flatten(used).items():
                if isinstance(value, str) and _is_amount(value):
                    found[name][value] = None
    if not found:
        return cells
    for name, texts in found.items():
        units.note(name, pl.Series(list(texts)))
    written = pl.Series([text for texts in found.values() for text in texts])
    style.amounts.settle(written)
    respelled = {old: new for old, new in zip(written, style.plain(written, None), strict=True) if old != new}
    if not respelled:
        return cells
    plain = {place: orjson.dumps(_respelled(each, respelled)).decode() for place, each in contexts.items() if each}
    return cells.clone().scatter(list(plain), list(plain.values()))


def _is_amount(text: str) -> bool:
    return len(text) <= LONGEST_AMOUNT and bool(read_amount(text.strip()))


def _may_hold_amounts(cells: pl.Series) -> bool:
    """A quick look at the distinct pieces between quotes, which does only for JSON without escapes."""
    if not cells.str.starts_with(JSON_MARK).all() or cells.str.contains("\\", literal=True).any():
        return True
    return any(_is_amount(text[1:-1]) for text in cells.str.extract_all('"[^"]*"').explode().drop_nulls().unique())


def _respelled(value: Any, spellings: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _respelled(item, spellings) for key, item in value.items()}
    return spellings.get(value, value) if isinstance(value, str) else value
