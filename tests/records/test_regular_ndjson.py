import json
import random

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuralcb.records.formats.regular_ndjson import regular_table
from neuralcb.records.formats.table import as_cell
from tests.support.searching import examples

KEYS = st.lists(st.text('aB^$.*\\"é ', max_size=3), min_size=1, max_size=3, unique=True)
VALUES = (
    st.from_regex(r"-?[0-9]{1,17}(\.[0-9]{0,20})?(e-?[0-9])?", fullmatch=True)
    | st.builds(json.dumps, st.text(max_size=4) | st.floats(-1e3, 1e3), ensure_ascii=st.booleans())
    | st.sampled_from(["true", "null", '"null"', "-0", "-0.0", "0.0", '"\\ud800"', '"\\u0000"', '"\t"', "NaN", "[]"])
)


@examples(400)
@given(KEYS, st.lists(VALUES, min_size=2, max_size=3))
def test_a_block_that_it_takes_has_the_cells_that_python_finds(keys, values):
    lines = ["{" + ", ".join(f"{orjson.dumps(key).decode()}: {value}" for key in keys) + "}" for value in values]
    if table := regular_table("\n".join(lines) + "\n", 7):
        assert (table.header, table.lines.to_list()) == (keys, list(range(7, 7 + len(lines))))
        expected = [as_cell(orjson.loads(value)) for value in values]
        assert [column.to_list() for column in table.columns] == [expected] * len(keys)


def test_every_digit_of_a_number_is_kept():
    draw = random.Random(0)
    numbers = [repr(draw.uniform(1, 10) * 10 ** draw.randrange(-4, 13)) for _ in range(5_000)]
    numbers += [f"{draw.randrange(1, 10**6)}.{draw.randrange(10**25):025}" for _ in range(5_000)]
    table = regular_table("".join(f'{{"x":{number}}}\n' for number in numbers), 1)
    assert table.columns[0].to_list() == [as_cell(float(number)) for number in numbers]


@pytest.mark.parametrize("line", ['{"a":1,"a":2}', '{"b":2,"a":1}', '{"a":1}', '{"a":1,"b":2,}', "", '{"a":1,"b":02}'])
def test_one_irregular_line_leaves_the_block_to_python(line):
    assert regular_table('{"a":1,"b":2}\n' * 2, 1)
    assert regular_table('{"a":1,"b":2}\n' + line + '\n{"a":1,"b":2}\n', 1) is None
