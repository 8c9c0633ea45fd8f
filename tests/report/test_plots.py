import math
from xml.etree import ElementTree

import pytest

from pytest_tensorspec.report.plots import Axis, Point, Series, plot


def drawn(points, x_axis=Axis("x"), **options):  # noqa: B008
    return ElementTree.fromstring(plot([Series("s", points, **options)], x_axis, Axis("y")))


def test_points_stand_level_with_their_ticks():
    values = {"1e-6": 1e-6, "0.01": 0.01, "0": 0.0, "NaN, inf": math.nan}
    svg = drawn([Point(at, y, tip) for at, (tip, y) in enumerate(values.items())], Axis("x", is_log=False))
    ticks = {
        each.text: float(each.get("y")) - 4 for each in svg.iter("text") if each.get("text-anchor") == "end"
    }
    heights = {each.findtext("title"): float(each.get("cy")) for each in svg.iter("circle")}
    assert heights == pytest.approx({tip: ticks[tip] for tip in values})
    assert ticks["0"] > ticks["1e-6"] > ticks["0.01"] > ticks["NaN, inf"]
    assert ticks["1e-4"] == pytest.approx((ticks["1e-6"] + ticks["0.01"]) / 2)


def test_many_points_give_a_small_picture_that_keeps_the_outlier():
    points = [Point(at + 1, 1e-7, "usual") for at in range(20_000)]
    points[12_345] = Point(12_346, 1e-2, "</svg><script>", fails=True)
    svg = drawn(points, is_joined=True)
    tips = [each.text for each in svg.iter("title")]
    assert (len(tips) < 250, tips.count("</svg><script>")) == (True, 1)


@pytest.mark.parametrize("values", [[], [0.0], [1.0], [math.inf], [5e-324, -1.7e308]])
def test_any_values_stay_within_the_picture(values):
    places = [
        (each.get("cx"), each.get("cy")) for each in drawn([Point(v, v) for v in values]).iter("circle")
    ]
    assert [0 < float(x) < 960 and 0 < float(y) < 340 for x, y in places] == [True] * len(values)
