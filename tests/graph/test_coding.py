"""Coding ids through their hashes gives what Python's dicts give, even where hashes collide."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lp_spark.graph import coding
from lp_spark.graph.coding import TEXT, encode, in_key_order, integers_if_spelt_so, positions
from lp_spark.kernels.hashing import id_keys
from lp_spark.kernels.lookup import Lookup

IDS = {
    "close integers": (st.integers(-3, 9), pa.int64()),
    "any integers": (st.integers(-(2**63), 2**63 - 1), pa.int64()),
    "texts": (st.text("abé", max_size=4), TEXT),
    "texts and nulls": (st.none() | st.text("ab", max_size=2), TEXT),
}


def check_coding(ids, sought, kind):
    listed, codes = encode(pa.array(ids, kind), "node")
    assert listed.take(codes).to_pylist() == ids
    assert len(listed) == len(set(ids))
    ordered = in_key_order(listed.drop_null(), "node")
    place = {each: at for at, each in enumerate(ordered.to_pylist())}
    found = positions(
        pa.array(sought, kind), ordered, Lookup.of(coding.id_keys(ordered, "node")), "node"
    )
    assert found.tolist() == [place.get(each, -1) for each in sought]
    return ordered.to_pylist()


@pytest.mark.parametrize("values, kind", IDS.values(), ids=IDS)
@given(data=st.data())
def test_ids_are_coded_and_found(values, kind, data):
    ids, others = data.draw(st.lists(values, min_size=1)), data.draw(st.lists(values))
    check_coding(ids, others + ids, kind)


def test_texts_that_share_a_hash_stay_apart(monkeypatch):
    monkeypatch.setattr(coding, "id_keys", lambda ids, kind: id_keys(ids, kind) % np.uint64(3))
    ids = [f"user {number % 20}" for number in range(50)]
    ordered = check_coding(ids, ["stranger", *ids], TEXT)
    assert ordered == check_coding(ids[::-1], ids, TEXT)


def test_many_spread_ids_are_found():
    ids = np.random.default_rng(0).integers(-(2**62), 2**62, 50_000).tolist()
    check_coding(ids[:30_000] * 2, ids, pa.int64())


@pytest.mark.parametrize(
    "ids, integers",
    [
        (["1", "-20"], True),
        (["1", "007"], False),
        (["1", "0x1F"], False),
        (["1"] * 200 + ["a"], False),
    ],
)
def test_texts_are_integers_only_if_spelt_so(ids, integers):
    assert (integers_if_spelt_so(pa.array(ids, TEXT)).type == pa.int64()) == integers
