import math

import pytest

from onecanvas_ros.core.quantities import read_quantity


@pytest.mark.parametrize(
    ("answer", "question", "value", "unit"),
    [
        ("2.5", "How far is the table (in meters)?", 2.5, "m"),
        ("76", "How high is it, in centimeters?", 0.76, "m"),
        ("76 cm", "How high is it, in meters?", 0.76, "m"),
        ("About 1.2m.", "How far?", 1.2, "m"),
        ("23.4", "What is the size of this room in square meters?", 23.4, "m2"),
        ("12 m^2", "How large?", 12, "m2"),
        ("12 m²", "How large?", 12, "m2"),
        ("10", "How many feet away?", 3.048, "m"),
        ("1,200 mm", "How wide?", 1.2, "m"),
        ("-0.5 metres", "How high?", -0.5, "m"),
        ("Two", "How many chairs are in my room?", 2, ""),
        ("3 mugs", "How many mugs are in 2 meters?", 3, ""),
        ("7 o'clock", "Where, in meters?", 7, ""),
        ("Seventy-six cm", "How high?", 0.76, "m"),
        ("There is one chair.", "How many?", 1, ""),
        ("4", "How far is the table?", 4, ""),
    ],
)
def test_one_number_is_read_in_si_units(answer, question, value, unit):
    assert read_quantity(answer, question) == (pytest.approx(value), unit)


@pytest.mark.parametrize(
    "answer", ["sofa", "B", "the left one", "2 or 3", "1-2 m", "1,5 m", "two hundred cm", "p2", ""]
)
def test_no_number_or_several_give_nan(answer):
    value, unit = read_quantity(answer, "How far, in meters?")

    assert math.isnan(value)
    assert unit == ""
