"""Lists of eligible actions, held so that thousands of long ones fit in memory.

As objects, an offer with features takes some 400 bytes. So records share their lists of bare ids, and the features stay
JSON until they are scored.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import orjson
import polars as pl

from neuralcb.records.values import Features, Offer

NO_FEATURES = b"null"

_POINTER_BYTES = 8


@dataclass(frozen=True, eq=False, slots=True)
class OfferList:
    """Records with equal lists mostly share one."""

    bare: list[Offer]  # without features
    lines: bytes | None  # the JSON of each offer's features; None where none has any

    def described(self) -> Iterator[tuple[Offer, bytes]]:
        """Each bare offer, with the JSON of its features."""
        lines = self.lines.split(b"\n") if self.lines else repeat(NO_FEATURES, len(self.bare))
        return zip(self.bare, lines, strict=True)

    def features_of(self, action: str) -> Features | None:
        features: Features | None = orjson.loads(dict(self.described()).get(Offer(action), NO_FEATURES))
        return features


def packed(lists: Sequence[list[Offer] | None]) -> list[OfferList | None]:
    packer, distinct = _Packer(), {id(offers): offers for offers in lists if offers is not None}
    found = {key: packer.pack([offer._asdict() for offer in offers]) for key, offers in distinct.items()}
    return [found.get(id(offers)) for offers in lists]


def packed_from_json(texts: pl.Series) -> list[OfferList | None]:
    packer = _Packer()
    found = {text: packer.pack(orjson.loads(text)) for text in texts.drop_nulls().unique()}
    return list(map(found.get, texts)) if found else [None] * len(texts)


def size_in_bytes(lists: Iterable[OfferList | None]) -> int:
    distinct = set(filter(None, lists))
    pointers = sum({id(each.bare): len(each.bare) for each in distinct}.values())
    return _POINTER_BYTES * pointers + sum(len(each.lines or b"") for each in distinct)


class _Packer:
    def __init__(self) -> None:
        self._offers: dict[str, Offer] = {}
        self._lists: dict[tuple[str, ...], list[Offer]] = {}

    def pack(self, items: list[str | dict[str, Any]]) -> OfferList:
        ids = tuple([item if isinstance(item, str) else item["id"] for item in items])
        if (bare := self._lists.get(ids)) is None:
            bare = [self._offers.get(action) or self._offers.setdefault(action, Offer(action)) for action in ids]
            self._lists[tuple([offer.id for offer in bare])] = bare
        features = [None if isinstance(item, str) else item.get("features") for item in items]
        return OfferList(bare, b"\n".join(map(orjson.dumps, features)) if any(features) else None)
