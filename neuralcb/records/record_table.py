"""The one form of checked records, from the reader through the store to the learner: a table with a row for each.

Beside the record's own fields, each feature has a column for each type of value that it holds, such as `number:age`.
Contexts that would leave such a table nearly empty, and those that are arrays, stand whole in CONTEXT_JSON instead.
Each outcome has a column such as `outcome:spend`, which a table lacks if its files did.
Stored databases rely on these names never changing.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neuralcb.records.contexts import to_json
from neuralcb.records.values import Context, plain_number

FIELDS = pl.Schema(
    {
        "action": pl.String(),
        "reward": pl.Float64(),
        "propensity": pl.Float64(),
        "event_id": pl.String(),
        "timestamp": pl.Datetime("us", "UTC"),
        "action_features": pl.String(),  # JSON
        "actions": pl.String(),  # JSON: an array of ids, or of {"id", "features"}
        "unit": pl.String(),
        "weight": pl.Int64(),  # from 1; null is 1
        "reason": pl.String(),  # as a tracked decision was answered, like the next
        "model_version": pl.Int64(),
    }
)
RECORD_FIELDS = ("context", *FIELDS, "outcomes")  # as users write them
NAMED_ONLY = ("unit", "weight", "reason", "model_version", "outcomes")  # in a flat file, such a column is a feature
STANDARD_COLUMNS = tuple(name for name in RECORD_FIELDS if name not in NAMED_ONLY)
WEIGHT = pl.col("weight").fill_null(1)
CONTEXT_JSON = "context_json"
OUTCOME_PREFIX = "outcome:"

ValueType = Literal["number", "boolean", "text", "json"]  # JSON holds arrays and objects, whose items may be anything
DTYPES: dict[ValueType, pl.DataType] = {
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "text": pl.String(),
    "json": pl.String(),
}
VALUE_TYPES: dict[type, ValueType] = {
    int: "number",
    float: "number",
    bool: "boolean",
    str: "text",
    list: "json",
    dict: "json",
}

# Records are read, stored and trained on in parts of at most this size, which bounds memory everywhere.
PART_RECORDS = 8_192
PART_BYTES = 16 * 2**20

_CELL_BYTES = 16
_FEWEST_IN_AN_ARRIVAL = 30
_MOST_CELLS_FOR_A_VALUE = 8
_FEW_CELLS = 10_000  # so few may be as empty as they like


def column_name(feature: str, value_type: ValueType) -> str:
    return f"{value_type}:{feature}"


def feature_columns(records: pl.DataFrame) -> list[tuple[str, ValueType, pl.Series]]:
    """Each with its feature and its type, in the order of the features' names."""
    types = {name: name for name in get_args(ValueType)}
    named = ((*column.name.partition(":"), column) for column in records.get_columns())
    found = [(feature, types[prefix], column) for prefix, colon, feature, column in named if colon and prefix in types]
    return sorted(found, key=lambda entry: entry[:2])


def outcome_columns(records: pl.DataFrame) -> dict[str, pl.Series]:
    """The outcomes that some record has, in the order of their names."""
    columns = (records[name] for name in sorted(records.columns) if name.startswith(OUTCOME_PREFIX))
    return {column.name.removeprefix(OUTCOME_PREFIX): column for column in columns if column.count()}


def set_arrivals_apart(records: pl.DataFrame) -> pl.DataFrame:
    """Move to `arrival` the timestamps that only say when a record was uploaded, so that no date counts from them.

    An export writes them in the place of a missing timestamp, and so did format 1. They show as one millisecond that
    many records share, where a batch of real decisions shares a whole second or has finer times.
    """
    time, microsecond = pl.col("timestamp"), pl.col("timestamp").dt.microsecond()
    is_arrival = (microsecond != 0) & (microsecond % 1000 == 0) & (pl.len().over(time) >= _FEWEST_IN_AN_ARRIVAL)
    return records.with_columns(arrival=pl.when(is_arrival).then(time), timestamp=pl.when(~is_arrival).then(time))


def with_arrays(records: pl.DataFrame, **arrays: NDArray[Any]) -> pl.DataFrame:
    """As `with_columns`, but without a query, whose fixed cost would be paid for every chunk of a long log."""
    columns = {column.name: column for column in records.get_columns()}
    return pl.DataFrame(list((columns | {name: pl.Series(name, array) for name, array in arrays.items()}).values()))


def nulls(count: int, dtype: pl.DataType) -> pl.Series:
    return pl.Series(dtype=dtype).clear(count)


def weights_of(records: pl.DataFrame) -> NDArray[np.int64]:
    column = records["weight"]
    return np.ones(len(column), np.int64) if column.null_count() == len(column) else column.fill_null(1).to_numpy()


def extra_weight(records: pl.DataFrame) -> int:
    """How many more records the rows stand for than there are rows."""
    return int(records["weight"].sum()) - records["weight"].count()


def record_bytes(records: pl.DataFrame) -> NDArray[np.int64]:
    """About how much memory each record takes."""
    texts = pl.sum_horizontal(pl.col(pl.String).str.len_bytes().cast(pl.Int64))
    return records.select(texts + _CELL_BYTES * records.width).to_series().to_numpy()


def context_table(contexts: Sequence[Context]) -> pl.DataFrame:
    """The columns of contexts that `read_context` has read."""
    objects = [context for context in contexts if isinstance(context, dict)]
    features: set[str] = set().union(*objects)
    if len(objects) < len(contexts) or is_sparse(len(features) * len(objects), sum(map(len, objects))):
        return pl.Series(CONTEXT_JSON, map(to_json, contexts), pl.String).to_frame()
    return typed_columns({feature: [context.get(feature) for context in objects] for feature in features}, len(objects))


def typed_columns(by_feature: Mapping[str, list[Any]], rows: int) -> pl.DataFrame:
    """Likewise from each feature's values, with None where it is missing."""
    columns = [nulls(rows, pl.String()).alias(CONTEXT_JSON)]
    for feature, values in sorted(by_feature.items()):
        types = {VALUE_TYPES[kind] for kind in set(map(type, values)) if kind in VALUE_TYPES}
        for value_type in sorted(types):
            own = values if len(types) == 1 else [v if VALUE_TYPES.get(type(v)) == value_type else None for v in values]
            if value_type == "json":
                own = [None if value is None else to_json(value) for value in own]
            columns.append(pl.Series(column_name(feature, value_type), own, DTYPES[value_type]))
    return pl.DataFrame(columns)


def concat(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Tables of records end to end, whatever features each has."""
    columns = [[column for _, _, column in feature_columns(table)] for table in tables]
    width = len({column.name for some in columns for column in some})
    values = sum(len(column) - column.null_count() for some in columns for column in some)
    if is_sparse(width * sum(map(len, tables)), values):
        tables = [
            table.drop(column.name for column in some).with_columns(context_json(table).alias(CONTEXT_JSON))
            for table, some in zip(tables, columns, strict=True)
        ]
    return tables[0] if len(tables) == 1 else pl.concat(tables, how="diagonal")


def is_sparse(cells: int, values: int) -> bool:
    return cells > max(_FEW_CELLS, _MOST_CELLS_FOR_A_VALUE * values)


def context_json(records: pl.DataFrame) -> pl.Series:
    """Each record's context, as `to_json` writes it."""
    columns = feature_columns(records)
    by_feature: dict[str, pl.Series] = {}
    for (feature, _, _), texts in zip(columns, _json_values(columns, len(records)), strict=True):
        by_feature[feature] = by_feature[feature].fill_null(texts) if feature in by_feature else texts
    return records[CONTEXT_JSON].fill_null(_json_objects(by_feature, len(records)))


def outcomes_json(records: pl.DataFrame) -> pl.Series:
    """Each record's outcomes, as `to_json` writes them, or null where it has none."""
    texts = {name: json_values(column, "number") for name, column in outcome_columns(records).items()}
    return _json_objects(texts, len(records)).replace("{}", None) if texts else nulls(len(records), pl.String())


def _json_values(columns: list[tuple[str, ValueType, pl.Series]], rows: int) -> list[pl.Series]:
    # The columns of one type are written as one, since a call for each would cost a wide table more than its cells do.
    places: dict[ValueType, list[int]] = defaultdict(list)
    for place, (_, value_type, _) in enumerate(columns):
        places[value_type].append(place)
    written: dict[int, pl.Series] = {}
    for value_type, some in places.items():
        texts = json_values(pl.concat([columns[place][2] for place in some], rechunk=True), value_type)
        written |= {place: texts.slice(number * rows, rows) for number, place in enumerate(some)}
    return [written[place] for place in range(len(columns))]


def json_values(values: pl.Series, value_type: ValueType) -> pl.Series:
    """Each value as `to_json` writes it. Digests rely on that, so Polars writes only what it surely writes alike."""
    value = pl.col("value")
    quick: pl.Expr
    if value_type == "number":
        is_usual = value.abs().is_between(1e-4, 1e15, closed="left")
        quick = pl.when(is_usual).then(value.cast(pl.String).str.strip_suffix(".0")).when(value == 0).then(pl.lit("0"))
    elif value_type == "text":
        quick = pl.when(~value.str.contains(r'["\\\x00-\x1f]')).then('"' + value + '"')
    else:
        return values.cast(pl.String)
    texts = values.to_frame("value").select(quick).to_series()
    rest = (texts.is_null() & values.is_not_null()).arg_true()
    others = [to_json(plain_number(other) if value_type == "number" else other) for other in values.gather(rest)]
    return texts.scatter(rest, others) if others else texts


def _json_objects(values: dict[str, pl.Series], rows: int) -> pl.Series:
    """One object for each row, without its nulls, from the JSON of its values."""
    if not values:
        return pl.repeat("{}", rows, eager=True)
    frame = pl.DataFrame({str(place): column for place, column in enumerate(values.values())})
    has_gaps = any(column.has_nulls() for column in values.values())
    pieces: list[pl.Expr] = []
    for place, (name, column) in enumerate(values.items()):
        key, value = pl.lit(("," if pieces or has_gaps else "{") + to_json(name) + ":"), pl.col(str(place))
        pieces += [key + value] if column.has_nulls() else [key, value]
    joined = pl.concat_str(*pieces, pl.lit("}"), ignore_nulls=True)
    return frame.select("{" + joined.str.strip_prefix(",") if has_gaps else joined).to_series()
