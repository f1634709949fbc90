"""Tells a repeated record from another one under the same event id."""

from collections.abc import Callable
from hashlib import blake2b
from operator import add

import numpy as np
import orjson
import polars as pl

from neuralcb.records.checks.cells import read_offers
from neuralcb.records.contexts import read_context, to_json
from neuralcb.records.record_table import CONTEXT_JSON, WEIGHT, context_json, outcomes_json


def digests(records: pl.DataFrame) -> pl.Series:
    """A signed 64-bit hash of each record's content. Stored databases rely on this never changing."""
    # Adding 0.0 turns -0.0 into 0.0.
    figures = records.select("reward", pl.col("propensity").fill_null(0)).to_numpy(order="c").astype("<f8") + 0.0
    contents = map(add, figures.view("V16").ravel().tolist(), _texts(records).cast(pl.Binary).to_list())
    empty, hashes = blake2b(digest_size=8), bytearray()
    for content in contents:
        hasher = empty.copy()  # quicker than setting up a new one
        hasher.update(content)
        hashes += hasher.digest()
    return pl.Series("digest", np.frombuffer(hashes, ">i8").astype(np.int64))


def digests_if_read_now(records: pl.DataFrame) -> pl.Series:
    """The digests that stored records would get today, when "$5" is a number and no longer text."""

    def reread(column: str, read: Callable[[object], object]) -> pl.Series:
        return pl.Series(column, [text and to_json(read(orjson.loads(text))) for text in records[column]], pl.String)

    contexts, features = reread(CONTEXT_JSON, read_context), reread("action_features", read_context)
    return digests(records.with_columns(contexts, features, reread("actions", read_offers)))


def _texts(records: pl.DataFrame) -> pl.Series:
    def part(name: str) -> pl.Expr:
        """JSON writers differ on 1e+16 and 1e16, from one version to the next."""
        return pl.col(name).str.replace_all("e+", "e", literal=True)

    unit = pl.col("unit").fill_null("")
    text = pl.concat_str(
        "action",
        *(part(name).fill_null("") for name in ("context", "action_features", "actions")),
        pl.when((unit != "") | (WEIGHT != 1)).then(unit + "\0" + WEIGHT.cast(pl.String)),
        part("outcomes"),
        separator="\0",
        ignore_nulls=True,
    )
    return records.with_columns(context=context_json(records), outcomes=outcomes_json(records)).select(text).to_series()
