from dataclasses import replace

from bcs.analysis.regions import Region
from bcs.rendering.labels import format_percent, format_quantity, format_region_summary


def test_positive_value_is_never_formatted_as_zero():
    assert (format_percent(0.01), format_percent(0)) == ("under 0.1%", "0.0%")
    assert (format_quantity(0.01, "mL"), format_quantity(0, "mL")) == ("under 0.1 mL", "0.0 mL")


def test_region_summary_omits_unknown_values():
    region = Region(1200, 12.34, None, -520.2, "right", image_number=1, at=(0, 0, 0))
    assert format_region_summary(region) == "12.3 mL · −520 HU · right"
    assert format_region_summary(replace(region, ml=None, mean_hu=None, side=None)) == "1,200 px"
