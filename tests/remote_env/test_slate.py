import itertools

import numpy as np
import pytest

from rl4rs_env import RemoteEnv
from rl4rs_env.slate import catalogue
from rl4rs_env.slate.env import SlateEnv
from tests.remote_env.support import exact

ITEMS = catalogue.generate()
ORDINARY = [i for i in range(1, 284) if not ITEMS.exclusive[i]]
EXCLUSIVE = np.flatnonzero(ITEMS.exclusive)
GOOD = [i for low in (1, 40, 148) for i in [j for j in ORDINARY if j >= low][:3]]
HEADER = ["item_id", "item_vec", "price", "location", "special_item"]
VECTOR = ",".join(f"{x / 8}" for x in range(-20, 20))
ROWS = [[str(i + 1), VECTOR, f"{i}.5", str(i // 4 + 1), str(2 * (i == 5))] for i in range(12)]


def slate(batch_size=1, max_steps=9, **options):
    return SlateEnv(ITEMS, batch_size=batch_size, max_steps=max_steps, masked=True, **options)


def rewards(page):
    env = slate()
    env.reset(seed=0)
    return [env.step([item])[1][0] for item in page]


def test_only_a_finished_page_earns_and_less_than_its_prices():
    *earlier, last = rewards(GOOD)
    assert earlier == [0] * 8
    assert 0 < last < ITEMS.prices[GOOD].sum()
    assert rewards([*GOOD[:8], EXCLUSIVE[-1]])[-1] > 0


@pytest.mark.parametrize(
    "page",
    [
        [0, *GOOD[1:]],
        [GOOD[1], *GOOD[1:]],
        GOOD[::-1],
        [*GOOD[:5], EXCLUSIVE[0], *GOOD[6:8], EXCLUSIVE[-1]],
    ],
    ids=["padding", "repeat", "wrong location", "two exclusive items"],
)
def test_a_broken_rule_earns_nothing(page):
    assert rewards(page) == [0] * 9


def test_the_mask_allows_exactly_what_the_rules_do():
    env, random = slate(16, 36), np.random.default_rng(0)
    seen, _ = env.reset(seed=0)
    for step in range(36):
        if step % 9 == 0:
            pages = [[] for _ in range(16)]
        low, high = [(1, 39), (40, 147), (148, 283)][step % 9 // 3]
        for page, mask in zip(pages, seen["action_mask"]):
            barred = {*page, *(EXCLUSIVE if ITEMS.exclusive[page].any() else ())}
            assert set(np.flatnonzero(mask)) == set(range(low, high + 1)) - barred
            page.append(random.choice(np.flatnonzero(mask)))
        seen, reward, ended, _, _ = env.step([page[-1] for page in pages])
        assert seen in env.observation_space
        assert (reward > 0).tolist() == [step % 9 == 8] * 16
        assert ended.tolist() == [step == 35] * 16


def test_a_vector_becomes_the_nearest_allowed_item():
    env = slate(embedding_size=32)
    env.reset(seed=0)
    wanted = [env.step(env._embeddings[[item]])[1][0] for item in GOOD]
    assert wanted == rewards(GOOD)
    env.reset(seed=0)
    assert [env.step(np.ones((1, 32)))[1][0] for _ in range(9)][-1] > 0


def test_with_one_hot_actions_the_allowed_item_with_the_highest_score_is_shown(url):
    config = {"support_conti_env": True, "support_onehot_action": True}
    with RemoteEnv(url, "SlateRecEnv-v0", config) as env:
        assert env.action_space.shape == (284,)
        env.reset(seed=0)
        scores = 2 * np.eye(284)
        scores[:, 0] = 3  # Padding is never allowed.
        assert [env.step(scores[item])[1] for item in GOOD] == rewards(GOOD)


@pytest.mark.parametrize("masked", [False, True])
def test_the_raw_state_has_rl4rs_features_and_earns_the_same(url, masked):
    config = {"rawstate_as_obs": True, "support_rllib_mask": masked}
    with RemoteEnv(url, "SeqSlateRecEnv-v0", config) as env:
        assert {name: space.shape for name, space in env.observation_space.items()} == {
            "category_feature": (21,),
            "dense_feature": (432,),
            "sequence_feature": (2, 64),
            **({"action_mask": (284,)} if masked else {}),
        }
        assert env.reset(seed=0)[0] in env.observation_space
        steps = [env.step(item) for item in [*GOOD, *GOOD[:2]]]
    assert [step[1] for step in steps[:9]] == rewards(GOOD)
    seen = steps[-1][0]
    assert seen in env.observation_space
    assert seen["category_feature"][10:].tolist() == [2, *GOOD[:2], *[0] * 7, GOOD[1]]
    assert exact(seen["dense_feature"][-40:]) == exact(ITEMS.vectors[GOOD[1]])
    assert seen["sequence_feature"][1].tolist() == GOOD + [0] * 55
    assert len(set(seen["sequence_feature"][0])) == 64


def test_users_follow_the_seed():
    first, same, other = (exact(slate(4).reset(seed=seed)) for seed in (0, 0, 1))
    assert first == same != other


def text(rows=ROWS, between=" ", end="\n"):
    return end.join(between.join(row) for row in [HEADER, *rows]) + end


@pytest.mark.parametrize(
    "data",
    [
        text().encode(),
        text(end=",,\r\n").encode("utf-8-sig"),
        text(between="\t", end="\r\n").encode("utf-16"),
        text(between="  ", end=" \n\n").encode(),
        text(between=";", end="\r").upper().encode(),
        text(between=",").encode(),
        text([[f'"{cell}"' for cell in row] for row in ROWS], ",").encode(),
        ("Our items, café\n\n" + text(ROWS[::-1]) + "# the end").encode("cp1252"),
        text(between=";").encode("utf-16-be"),
        text([[*row[:2], row[2].replace(".", ","), *row[3:]] for row in ROWS], ";").encode(),
        text().replace(".", ",").encode(),
        text([[cell.replace(",", " ") for cell in row] for row in ROWS], ";")
        .replace(".", ",")
        .encode(),
        text([[f'"{cell}"' for cell in row] for row in ROWS], ",").replace(".", ",").encode(),
    ],
    ids=[
        *["plain", "crlf bom", "utf-16 tabs", "blanks", "semicolons", "commas", "quoted", "title"],
        *["no bom", "comma in price", "comma everywhere", "spaced vector", "quoted commas"],
    ],
)
def test_the_catalogue_is_read_as_people_save_it(tmp_path, data):
    (tmp_path / "items").write_bytes(data)
    items = catalogue.read(tmp_path / "items")
    assert items.prices.tolist() == [0] + [i + 0.5 for i in range(12)]
    assert items.locations.tolist() == [0] + [1] * 4 + [2] * 4 + [3] * 4
    assert np.flatnonzero(items.exclusive).tolist() == [6]
    assert items.vectors[12].tolist() == [x / 8 for x in range(-20, 20)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no line is the header"),
        (text().replace("3.5", "3,5"), "line 5: price has '3,5'"),
        (text().replace(".5 ", ",500 ").replace("0,500", "7"), "line 3: .*decimals or thousands"),
        (text().replace(".0,", ",").replace(".", ","), "line 2: .*commas both in and between"),
        (text(between=",").replace("0.5,1,0", "0,5,1,0"), "line 2: .*decimal comma needs quotes"),
        (text().replace("3.5", "nan"), "line 5: price has 'nan'"),
        (text().replace("-2.5,", ""), "line 2: item_vec has 39 numbers"),
        (text().replace("0.5 1 0", "0.5 4 0"), "line 2: location is 4"),
        (text().replace("0.5 1 0", "0.5 1"), "line 2: it has 4 columns"),
        (text(ROWS + ROWS[:1]), "line 14: item_id 1 is there twice"),
        (text(ROWS[1:]), "item_id 1 is missing"),
        (text(ROWS[:10]), "location 3 has 2 items"),
    ],
    ids=range(12),
)
def test_a_bad_catalogue_is_named_by_its_line(tmp_path, content, words):
    (tmp_path / "items").write_text(content, encoding="utf-8")
    with pytest.raises(ValueError, match=words):
        catalogue.read(tmp_path / "items")


@pytest.mark.parametrize(
    ("old", "new", "line"), [("3.5", "3.5€", 5), (" 3.5", "\xa03.5", 5), (" price", "\xa0price", 1)]
)
def test_bytes_that_are_not_utf8_are_named_by_their_line(tmp_path, old, new, line):
    (tmp_path / "items").write_text(text().replace(old, new), encoding="cp1252")
    with pytest.raises(ValueError, match=f"line {line}: it has bytes that are not UTF-8"):
        catalogue.read(tmp_path / "items")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1,234", "0,5", "1.234,5", "1.234"], [1.234, 0.5, 1234.5, 1234]),
        (["1,234", "0.5", "1,234.5", "1.234"], [1234, 0.5, 1234.5, 1.234]),
        (["1.234", "2"], [1.234, 2]),
    ],
)
def test_the_other_prices_show_what_a_mark_means(tmp_path, written, meant):
    prices = itertools.cycle(written)
    content = text([[*row[:2], next(prices), *row[3:]] for row in ROWS], ";")
    (tmp_path / "items").write_text(content, encoding="utf-8")
    assert catalogue.read(tmp_path / "items").prices[1 : len(meant) + 1].tolist() == meant


def test_the_server_uses_the_owners_catalogue(serve, tmp_path):
    (tmp_path / "items").write_text(text(), encoding="utf-8")
    with RemoteEnv(serve("--items", tmp_path / "items").url, "SlateRecEnv-v0") as env:
        assert env.action_space.n == 13
        env.reset()
        assert [env.step(item)[1] for item in (1, 2, 3, 5, 6, 7, 9, 10, 11)][-1] > 0
