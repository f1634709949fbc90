"""JSON and arrays in one safetensors file. Unlike a pickle, it runs no code when it is read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
import safetensors.numpy

from neuralcb.learners.scorer import Arrays

_DESCRIPTION = "description.json"


def pack(description: dict[str, Any], arrays: Arrays) -> bytes:
    text = np.frombuffer(orjson.dumps(description, option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)
    # safetensors writes an array's memory as it lies, which would scramble a transposed view.
    in_row_order = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(in_row_order | {_DESCRIPTION: text})


def unpack(content: bytes) -> tuple[dict[str, Any], Arrays]:
    arrays = safetensors.numpy.load(content)
    return orjson.loads(arrays.pop(_DESCRIPTION).tobytes()), arrays


def nested(name: str, parts: Sequence[Arrays]) -> Arrays:
    """The arrays of several like things, side by side."""
    return {f"{name}.{place}.{key}": array for place, part in enumerate(parts) for key, array in part.items()}


def nested_under(name: str, arrays: Arrays) -> list[Arrays]:
    parts: dict[int, Arrays] = {}
    for key, array in arrays.items():
        if key.startswith(f"{name}."):
            _, place, own_key = key.split(".", 2)
            parts.setdefault(int(place), {})[own_key] = array
    return [parts[place] for place in sorted(parts)]
