import pandas as pd
import pytest

from lp_spark.errors import InputError
from lp_spark.synthetic import aligned_networks


def pairs(src, dst):
    return set(map(frozenset, zip(src, dst, strict=True)))


def test_the_networks_agree_through_the_anchors(spark):
    tables = aligned_networks(spark, 2_000, overlap=0.6, known=0.25)
    left, right, known, rest = (
        tables[name].toPandas()
        for name in ("left_friends", "right_friends", "anchors", "test_anchors")
    )
    anchors = pd.concat([known, rest])
    partner = anchors.set_index("left").right
    inside = left[left.src.isin(partner.index) & left.dst.isin(partner.index)]
    there = pairs(right.src, right.dst)

    assert anchors.left.is_unique
    assert anchors.right.is_unique
    assert (len(known), len(anchors), len(left)) == pytest.approx((300, 1_200, 20_000), rel=0.15)
    repeated = pairs(partner[inside.src], partner[inside.dst]) & there
    assert len(repeated) / len(inside) == pytest.approx(0.7, abs=0.03)


def test_an_overlap_that_is_no_share_is_refused(spark):
    with pytest.raises(InputError, match="shares up to 1"):
        aligned_networks(spark, 100, overlap=80)
