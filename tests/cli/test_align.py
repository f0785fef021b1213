import pandas as pd
import pytest

FRIENDS = [("ann", "bob"), ("ann", "cy"), ("ann", "dee"), ("bob", "cy"), ("dee", "eve")]
LEFT = "src,dst\n" + "".join(f"{u},{v}\n" for u, v in FRIENDS)
RIGHT = "src,dst\n" + "".join(f"@{u},@{v}\n" for u, v in FRIENDS)
ANCHORS = "left,right\nbob,@bob\ncy,@cy\neve,@eve\n"
TWO_NETWORKS = "align --left @l.csv --right @r.csv --anchors @a.csv --output @out.csv"

SHARED_WORDS = """
[relations.same]
edges = "a.csv"
src_type = "here"
dst_type = "there"
anchor = true

[relations.writes]
edges = "l.csv"
dst = "words(text)"
src_type = "here"

[relations.writes_there]
edges = "r.csv"
dst = "words(text)"
src_type = "there"
"""


def matches(folder):
    return dict(pd.read_csv(folder / "out.csv")[["src", "dst"]].to_numpy().tolist())


def test_matches_come_with_the_known_anchors_and_go_round_exclusions(run, tmp_path):
    status, summary = run(
        f"{TWO_NETWORKS} --include-known --exclude @x.csv",
        l_csv=LEFT,
        r_csv=RIGHT,
        a_csv=ANCHORS,
        x_csv="src,dst\ndee,@dee\n",
    )

    assert status == 0
    assert matches(tmp_path) == {name: f"@{name}" for name in ("ann", "bob", "cy", "eve")}
    assert "unchecked" in summary


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        ("", "for 2 sources; 0 sources got none"),
        ("--include-known", "for 5 sources; 0 sources got none"),
        ("--sources @s.csv", "for 1 source; 1 source got none"),
    ],
)
def test_anchored_accounts_are_not_counted_as_having_got_nothing(run, flags, line):
    _, summary = run(
        f"{TWO_NETWORKS} --top-k 2 {flags}",
        l_csv=LEFT,
        r_csv=RIGHT,
        a_csv=ANCHORS,
        s_csv="id\nann\nbob\nnobody\n",
    )

    assert line in summary


def test_a_config_with_shared_words_needs_no_anchors(run, tmp_path):
    texts = ["oboe reeds cane", "alpine skis wax", "sourdough rye starter"]
    status, _ = run(
        "align --config @c.toml --output @out.csv",
        c_toml=SHARED_WORDS,
        a_csv="left,right\n",
        l_csv="user,text\n" + "".join(f"{at},{text}\n" for at, text in enumerate(texts)),
        r_csv="user,text\n" + "".join(f"{at},{text}\n" for at, text in enumerate(texts[::-1])),
    )

    assert status == 0
    assert matches(tmp_path) == {0: 2, 1: 1, 2: 0}


def test_faults_name_their_remedy_and_write_nothing(run, tmp_path):
    for command, anchors, message in [
        (TWO_NETWORKS, ANCHORS + "bob,@dee\n", "not one to one: the left account 'bob'"),
        (TWO_NETWORKS, "left,right\n", "no anchors, and the networks share no attributes"),
        (TWO_NETWORKS.replace("--anchors @a.csv", ""), ANCHORS, "Give known matches"),
        (f"{TWO_NETWORKS} --edges @l.csv", ANCHORS, "--edges has no meaning"),
    ]:
        status, printed = run(command, l_csv=LEFT, r_csv=RIGHT, a_csv=anchors)
        assert status == 2
        assert message in printed
    assert not (tmp_path / "out.csv").exists()
