import numpy as np
import polars as pl
import pytest

from goalie_sdk.training.numeric_props import is_quantity

PLAYER_COUNT, ROWS_PER_PLAYER, SEQUENCE_LENGTH = 20, 100, 5
SIZE = PLAYER_COUNT * ROWS_PER_PLAYER
ROWS = np.arange(SIZE)
PLAYERS, SEQUENCES = ROWS // ROWS_PER_PLAYER, ROWS // SEQUENCE_LENGTH


def classify(values, prop="prop", goals=None):
    if goals is None:
        goals = np.random.default_rng(1).integers(4, size=SIZE)[SEQUENCES]
    cells = pl.DataFrame(
        {
            "value": list(map(str, values)),
            "player": PLAYERS,
            "session": PLAYERS,
            "sequence": SEQUENCES,
            "truth": list(map(str, goals)),
        }
    )
    return is_quantity(prop, cells, min_players=3)


def generate_walk(rng):
    return rng.integers(-2, 3, (PLAYER_COUNT, ROWS_PER_PLAYER)).cumsum(1).ravel()


def replace_fraction(rng, values, text, fraction):
    return np.where(rng.random(SIZE) < fraction, text, values.astype(str))


QUANTITIES = {
    "fractions": lambda rng: rng.normal(size=SIZE).round(2),
    "few fractions": lambda rng: rng.choice([0.5, 1.5, 2.25], SIZE),
    "count": lambda rng: rng.integers(10, size=SIZE),
    "count that is mostly zero": lambda rng: rng.poisson(0.2, SIZE),
    "health": lambda rng: rng.integers(1, 101, SIZE),
    "health in steps": lambda rng: 25 * rng.integers(5, size=SIZE),
    "signed": lambda rng: rng.integers(-40, 40, SIZE),
    "gold": lambda rng: rng.lognormal(7, 1.5, SIZE).astype(int),
    "position far from zero": lambda rng: 5_000_000 + generate_walk(rng),
    "rating per player": lambda rng: rng.integers(1000, 2000, PLAYER_COUNT)[PLAYERS],
    "a few markers": lambda rng: replace_fraction(rng, rng.integers(4, size=SIZE), "n/a", 0.05),
    "mostly a marker": lambda rng: replace_fraction(rng, rng.random(SIZE), "none", 0.7),
    "text of one player": lambda rng: np.where(
        PLAYERS, ROWS % 10, np.char.add("x", ROWS.astype(str))
    ),
    "outliers of one player": lambda rng: np.where(PLAYERS, ROWS % 10, 10**9 + ROWS),
}
CATEGORIES = {
    "text": lambda rng: rng.choice(["cave", "lab", "3"], SIZE),
    "flag": lambda rng: rng.integers(2, size=SIZE),
    "items": lambda rng: rng.choice([1001, 2047, 3050, 4100], SIZE),
    "items that are mostly none": lambda rng: rng.choice(
        [0, 1001, 2047], SIZE, p=[0.9, 0.05, 0.05]
    ),
    "consecutive items": lambda rng: rng.integers(1001, 1041, SIZE),
    "catalog": lambda rng: rng.choice(rng.integers(1000, 9999, 200), SIZE),
    "scattered small ids": lambda rng: rng.choice([3, 17, 42, 96, 256], SIZE),
    "quests in order": lambda rng: 1001 + ROWS % ROWS_PER_PLAYER // 4,
    "leading zeros": lambda rng: [f"{code:03}" for code in rng.integers(300, size=SIZE)],
    "row number": lambda rng: ROWS,
    "account number": lambda rng: rng.integers(10**9, 10**10, PLAYER_COUNT)[PLAYERS],
    "player number": lambda rng: 1001 + PLAYERS,
    "numbers among names": lambda rng: rng.choice([*"0123", "a|b", "b|c", "c|d", "d|e"], SIZE),
}


@pytest.mark.parametrize("name", [*QUANTITIES, *CATEGORIES])
def test_is_quantity_separates_quantities_from_ids(name):
    values = (QUANTITIES | CATEGORIES)[name](np.random.default_rng(0))
    assert classify(values) == (name in QUANTITIES)


def test_is_quantity_checks_whether_adjacent_small_integers_have_similar_goals():
    rng = np.random.default_rng(0)
    values = rng.integers(30, size=SIZE)[SEQUENCES]
    assert classify(values, goals=values < 10)
    assert not classify(values, goals=rng.permutation(30)[values] % 8)


@pytest.mark.parametrize(
    ("prop", "expected"),
    [("room_id", False), ("roomId", False), ("ID", False), ("location", False), ("acid", True)],
)
def test_is_quantity_reads_integers_of_a_prop_named_as_an_id_as_categories(prop, expected):
    assert classify(ROWS % 10, prop) == expected
