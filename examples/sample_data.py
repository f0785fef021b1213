"""Write the small generated tables that the docs and conf/ use, into the current folder."""

from pathlib import Path

import numpy as np
import pandas as pd

import lp_spark as lp
from lp_spark.synthetic import social_network

USERS = 300


def tables() -> dict[str, pd.DataFrame]:
    network = social_network(lp.spark_session(), USERS)
    friends, follows, posts, checkins = (
        network[name].toPandas() for name in ("friends", "follows", "posts", "checkins")
    )
    random = np.random.default_rng(0)
    ids = np.unique([*friends.src, *friends.dst, *follows.src, *follows.dst, *posts.user])
    users = pd.DataFrame({"id": ids, "age": random.integers(18, 80, len(ids))})
    users["country"] = random.choice(["KE", "NA", "NO"], len(ids))
    strangers = pd.DataFrame(random.choice(ids, (200, 2)), columns=["src", "dst"])
    ratings = follows[["src", "dst"]].assign(
        rating=random.choice([-3, 1, 3, 5], len(follows)),
        country=random.choice(["KE", "NA", "NO"], len(follows)),
    )
    held_out = random.random(len(friends)) < 0.1
    pairs = friends[["src", "dst"]]
    known = random.choice(np.unique(pairs), USERS // 5, replace=False)
    return {
        "friends.csv": pairs,
        "follows.csv": follows,
        "posts.csv": posts,
        "checkins.csv": checkins,
        "ratings.csv": ratings,
        "users.csv": users,
        "active.csv": users[["id"]].head(50),
        "blocked.csv": strangers.head(20),
        "pairs.csv": strangers,
        "chats.csv": strangers.assign(messages=random.integers(1, 9, len(strangers))),
        "labels.csv": pd.concat([pairs[held_out].assign(label=1), strangers.assign(label=0)]),
        "train.csv": pairs[~held_out],
        "test.csv": pairs[held_out],
        "contacts.csv": "@" + pairs[~held_out].astype(str),
        "known.csv": pd.DataFrame({"left": known, "right": [f"@{each}" for each in known]}),
        "messages.txt": friends,
    }


if __name__ == "__main__":
    for name, table in tables().items():
        if Path(name).exists():
            print(f"Kept {name}, which is already there.")
        elif name.endswith(".csv"):
            table.to_csv(name, index=False)
        else:
            table.to_csv(name, index=False, header=False, sep=" ")
