"""Links of pure noise, and the many ways in which other relations can be made from them."""

import numpy as np
import pandas as pd


def noise_relations(seed):
    """Relations for `typed_view`, and a description of them. The target is `target`."""
    random = np.random.default_rng(seed)
    two_types, timed, directed = random.random(3) < (0.6, 0.3, 0.3)
    users = int(random.choice([300, 1000, 3000]))
    items = int(random.choice([200, 1500])) if two_types else users
    count = int(random.choice([4000, 8000]))
    rows = pd.DataFrame({"user": random.integers(users, size=count)})
    rows["item"] = random.integers(items, size=count)
    rows["time"] = random.permutation(count) * 1000.0
    item_type = "item" if two_types else "user"
    types = {"user": "user", "item": item_type}
    target = _relation(rows, "user", "item", types, timed)
    relations = {"target": target | {"directed": bool(directed and not two_types)}}
    chosen = random.choice(sorted(WAYS), random.integers(1, 3), replace=False)
    share = random.choice([1.0, 1.0, 0.5, 0.2])
    restates = [None, True][random.integers(2)]
    for way in chosen:
        part = rows[random.random(count) < share].copy()
        for number, (table, src, dst) in enumerate(WAYS[way](part, random, users, items)):
            kinds = {name: types.get(name.rstrip("2"), f"{way}_{name}") for name in (src, dst)}
            keeps_times = timed and "time" in table and random.random() < 0.5
            relation = _relation(table, src, dst, kinds, keeps_times)
            relations[f"{way}{number}"] = relation | {"restates": restates}
    return relations, f"{' + '.join(chosen)} of {share:.0%}, {users} x {items}, {restates=}"


def _relation(table, src, dst, types, timed):
    return {
        "edges": table[[src, dst]].to_numpy(),
        "time": table["time"] if timed else None,
        "weight": table.get("weight"),
        "src_type": types[src],
        "dst_type": types[dst],
    }


def _strangers(random, users, items, count):
    ends = {"user": random.integers(users, size=count), "item": random.integers(items, size=count)}
    return pd.DataFrame(ends).assign(time=random.integers(8000, size=count) * 1000.0 + 1)


def _independent(rows, random, users, items):
    yield _strangers(random, users, items, len(rows)), "user", "item"


def _copy(rows, random, users, items):
    yield rows, *(("user", "item") if random.random() < 0.5 else ("item", "user"))


def _diluted(rows, random, users, items):
    others = _strangers(random, users, items, int(len(rows) * random.choice([0.15, 1, 10])))
    yield pd.concat([rows, others]), "user", "item"


def _categories(rows, random, users, items):
    kinds = random.choice([5, 30, 300])
    rows["kind"] = (
        rows["item"] % kinds if random.random() < 0.7 else random.integers(kinds, size=len(rows))
    )
    yield rows, "user", "kind"
    yield rows, "item", "kind"


def _counts(rows, random, users, items):
    rows["kind"] = rows["item"] % random.choice([3, 20])
    yield rows.groupby(["user", "kind"]).size().rename("weight").reset_index(), "user", "kind"
    yield rows[["item", "kind"]].drop_duplicates(), "item", "kind"


def _events(rows, random, users, items):
    rows["event"] = np.arange(len(rows))
    yield rows, "user", "event"
    yield rows, "event", "item"


def _orders(rows, random, users, items):
    rows["order"], rows["line"] = rows["user"] * 3 + rows["item"] % 3, np.arange(len(rows))
    yield rows, "user", "order"
    yield rows, "order", "line"
    yield rows, "line", "item"


def _renamed(rows, random, users, items):
    rows["alias"] = rows["item"] + 7
    yield rows, "user", "alias"
    yield rows[["alias", "item"]].drop_duplicates(), "alias", "item"


def _together(rows, random, users, items):
    """The items that one user has."""
    pairs = rows[["user", "item"]].merge(rows[["user", "item"]], on="user", suffixes=("", "2"))
    yield pairs[pairs["item"] < pairs["item2"]], "item", "item2"


WAYS = {
    each.__name__[1:]: each
    for each in (
        _independent,
        _copy,
        _diluted,
        _categories,
        _counts,
        _events,
        _orders,
        _renamed,
        _together,
    )
}
