import pytest

from app.web.figures import common_precision, figure, percent


@pytest.mark.parametrize(
    ("value", "precision", "written"),
    [
        (0.004137, 0.0012, "0.0041"),
        (40_123.456, 850, "40,123"),
        (-12.345, 0.5, "−12.35"),
        (-0.0002, 0.01, "−0.0002"),
        (-0.000001, 0.01, "0.000"),
        (3e-12, 1e-13, "3e−12"),
        (2.5e30, 1e29, "2.5e+30"),
        (0.0, 0.0, "0"),
        (None, 1.0, "–"),
    ],
)
def test_a_figure_has_two_digits_of_its_precision(value, precision, written):
    assert figure(value, precision) == written


def test_a_small_loss_never_shows_as_a_gain():
    written = [figure(value, 0.01, signed=True) for value in (-0.0002, -1e-9, 0.0, 0.0002, 0.02)]
    assert written == ["−0.0002", "0.000", "0.000", "+0.0002", "+0.020"]


def test_one_freak_does_not_round_a_column_to_zero():
    assert figure(0.004, common_precision([0.004, 0.005, 1e6, 0.0, None])) == "0.00400"


def test_shares_near_the_ends_are_not_rounded_to_them():
    assert [percent(share) for share in (0, 0.0002, 0.333, 0.9999, 1)] == ["0%", "<0.1%", "33.3%", ">99.9%", "100%"]
