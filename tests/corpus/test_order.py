"""The rule for order and copies in logs without `seq`."""

import random
from itertools import pairwise

import polars as pl
import pytest

from goalie_sdk import corpus, score
from goalie_sdk.errors import DataError
from tests.support.corpus_samples import get_load_error, write_file

DAY = "2024-10-27T"


def build_log(text):
    """Parse words such as `5=a` (action a at time 5) and `t/6=K` (session t achieves goal K)."""
    rows = []
    for word in text.split():
        session, _, event = word.rpartition("/")
        time, name = event.split("=")
        action, goal = (None, name) if name.isupper() else (name, None)
        rows.append((session or "s", time or None, action, goal))
    schema = dict.fromkeys(("session", "time", "action", "goal"), pl.String)
    return pl.DataFrame(rows, schema, orient="row")


def load_names(text, **mapping):
    """Load the files in `text`, separated by `|`, and join the action and goal names."""
    events = corpus.load(list(map(build_log, text.split("|"))), mapping=mapping).events
    return "".join(events["action"].fill_null(events["goal"]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # Clock restarts
        ("0=a 10=b 20=K 0=c 5=d 8=L", "abKcdL"),
        ("8=L 5=d 0=c 20=K 10=b 0=a", "abKcdL"),
        ("0.2=a 10=b 20=K 0.5=c 5=d 30=L 0.1=e 4=M", "abKcdLeM"),
        ("100=a 110=b 120=K 0=c 5=d 8=L", "abKcdL"),
        ("0=a 9=b 20=K 0=c 5=L t/0=e t/3=M t/0=f t/7=N", "abKcLeMfN"),
        ("0=a 10=b 20=K 0=c 5=d | 8=L", "abKcdL"),
        (f"{DAY}02:59:50=a {DAY}02:59:55=K {DAY}02:00:05=b {DAY}02:00:09=L", "aKbL"),
        # Rows that are out of order
        ("0=a 10=c 20=d 5=b 30=K", "abcdK"),
        ("1=a 2=b 9=f 3=c 4=d 5=e 10=K", "abcdefK"),
        ("1=a 2=b 6=f 7=g 3=c 4=d 5=e 8=K", "abcdefgK"),
        ("0=a 10=b 30=c 40=d 11=K 45=L", "abKcdL"),
        ("0=a 10=b 50=c 90=d 11=K 45=L", "abKLcd"),
        (f"{DAY}10:00:00=a {DAY}10:00:09=c {DAY}10:00:00=b {DAY}10:00:20=K", "abcK"),
        # Midnight
        ("23:59:50=a 23:59:55=b 00:00:02=K 00:00:05=c", "abKc"),
        ("00:00:02=K 23:59:55=a", "aK"),
        ("23:59:59=b 00:00:01=c 23:59:58=a 00:00:03=K", "abcK"),
        ("23:59:50=a | 00:00:02=b 00:00:05=K", "abK"),
        ("0=a 80000=K", "aK"),
        # Newest first
        ("4=L 4=d 3=c 2=K 2=b 1=a", "abKcdL"),
        ("2=K 1=a t/7=L t/7=b", "aKbL"),
        ("=L 3=b =K 1=a", "aKbL"),
        ("2=b 1=a | 3=K 2=c", "abcK"),
        # Nanoseconds
        (f"{DAY}15:40:54.088249188=b {DAY}15:40:54.088249088=a {DAY}15:40:55=K", "abK"),
        ("1710417600000000002=b 1710417600000000001=a 1710417601000000000=K", "abK"),
        # Several files
        ("1=a 2=b | 2=b 3=c 4=K", "abbcK"),
        ("2=b 3=c 4=K | 1=a 2=b", "abbcK"),
        ("1=a 2=b 3=c | 2=b 3=c 4=K", "abcK"),
        ("2=b 3=c | 1=a 2=b 3=c 4=K", "abcK"),
        ("1=a 2=K t/1=b | 1=a 2=K t/1=b", "aKb"),
        ("1=a 3=b | 2=K 4=L", "aKbL"),
        (f"{DAY}10:00:00=a {DAY}10:00:01=b | {DAY}10:05:00=K", "abK"),
    ],
)
def test_unambiguous_log_loads_in_event_order(text, expected):
    assert load_names(text) == expected


@pytest.mark.parametrize(
    ("text", "key", "expected_by_value"),
    [
        ("3=d 4=e 5=f 0=a 1=b 2=c", "order", {"time": "abcdef", "file": "defabc"}),
        ("0=a 20=c 40=e 15=b 30=d 50=f", "order", {"time": "abcdef", "file": "acebdf"}),
        ("0=a 10=c 20=K | 5=b 8=L", "order", {"time": "abLcK", "file": "acKbL"}),
        ("2=d 2=c | 1=b 1=a", "order", {"time": "badc", "reverse": "abcd"}),
        ("=a =b =K | =a =b =L", "order", {"file": "abKabL"}),
        ("=a =K | =a =K", "duplicates", {"drop": "aK"}),
        ("1=a 2=b 3=K 1=a 2=b 3=K", "duplicates", {"drop": "abK", "keep": "abKabK"}),
        (f"{DAY}09:00=a {DAY}09:01=b | {DAY}15:00=c {DAY}15:01=K", "order", {"time": "abcK"}),
    ],
)
def test_ambiguous_log_is_refused_and_each_advised_flag_settles_it(text, key, expected_by_value):
    with pytest.raises(DataError, match=r"Session 's' .* row \d+ and .* row \d+") as error_info:
        load_names(text)
    for value, expected in expected_by_value.items():
        assert f"--{key} {value}." in error_info.value.format_for_cli()
        assert load_names(text, **{key: value}) == expected


def test_reused_session_id_is_separated_by_keep_apart():
    logs = [build_log(f"2024-01-0{day}T10:00:00=a 2024-01-0{day}T10:00:01=b") for day in (1, 2)]
    assert "keep_apart=True" in get_load_error(logs)
    assert corpus.load(logs, keep_apart=True).events["session"].n_unique() == 2


def test_time_of_day_advances_across_midnight():
    times = corpus.load(build_log("23:59:58=a 00:00:03=K")).events["time"]
    assert times[1] - times[0] == 5


def test_goal_that_keeps_its_value_is_named_in_a_warning(tmp_path):
    text = "session,action,target,result\ns,hall,,\ns,shed,v1,DONE\ns,yard,v1,DONE\n"
    mapping = {"goal": "target", "goal_when": {"result": "DONE"}}
    (warning,) = corpus.load(write_file(tmp_path, text), mapping=mapping).warnings
    assert "'s' achieves the goal 'v1' again" in warning
    assert not corpus.load(build_log("1=a 2=K 3=a 4=K")).warnings


def generate_sessions(rng, time_steps):
    """Return the rows of one to four sessions, with few distinct names so that rows repeat."""
    sessions = []
    for session in "stuv"[: rng.randint(1, 4)]:
        time, rows = rng.choice([0, 50, 1_700_000_000]), []
        for is_goal in [False, *(rng.random() < 0.25 for _ in range(rng.randint(0, 9))), True]:
            time += rng.choice(time_steps)
            fields = (None, rng.choice("KL"), None) if is_goal else ("a", None, rng.choice("KL"))
            rows.append((session, time, *fields))
        sessions.append(rows)
    return sessions


def interleave_sessions(rng, sessions):
    iterators = [iterator for rows in sessions for iterator in [iter(rows)] * len(rows)]
    rng.shuffle(iterators)
    return list(map(next, iterators))


def build_frame(rows):
    names = dict.fromkeys(("action", "goal", "prediction"), pl.String)
    return pl.DataFrame(rows, {"session": pl.String, "time": pl.Int64} | names, orient="row")


def has_time_step(rows):
    """Whether `rows` show their direction: some session has two different times."""
    return len({row[:2] for row in rows}) > len({row[0] for row in rows})


@pytest.mark.parametrize("seed", [*range(100), 1115])
def test_reversed_split_or_interleaved_log_scores_like_the_original(seed):
    rng = random.Random(seed)
    sessions = generate_sessions(rng, rng.choice([[1, 2, 30], [0, 0, 1]]))
    rows = [row for session in sessions for row in session]
    original = build_frame(rows)
    if rng.random() < 0.5:
        rows = interleave_sessions(rng, sessions)
    is_reversed = rng.random() < 0.6 and has_time_step(rows)
    if is_reversed:
        rows = rows[::-1]
    boundaries = sorted({0, len(rows), *rng.choices(range(len(rows)), k=rng.randint(0, 3))})
    files = [rows[start:end] for start, end in pairwise(boundaries)]
    frames = list(map(build_frame, files))
    if is_reversed and not any(map(has_time_step, files)) and len(files) < len(rows):
        try:
            corpus.load(frames)
        except DataError as error:
            assert "whose rows are all tied" in str(error)
            return
    assert corpus.load(frames).events.equals(corpus.load(original).events)
    if seed % 10 == 0:  # scoring is a function of those events, and slower than loading
        assert score(frames, detail=False).to_dict() == score(original, detail=False).to_dict()


@pytest.mark.parametrize("window", [3, 10, 2000])
def test_shuffled_log_is_sorted_by_time(window):
    rng = random.Random(window)
    rows = [(f"s{index // 20}", index % 20, f"a{index}", None, None) for index in range(2000)]
    shuffled = sorted(range(len(rows)), key=lambda index: index + rng.uniform(0, window))
    actual = corpus.load(build_frame([rows[index] for index in shuffled]))
    assert actual.events.equals(corpus.load(build_frame(rows)).events)


@pytest.mark.parametrize("time", [None, 5.0])
@pytest.mark.parametrize("sessions", ["aabb", "a" * 20])
def test_doubled_log_without_distinct_times_is_refused(time, sessions):
    actions = [f"step {index}" for index in range(len(sessions))]
    rows = pl.DataFrame({"session": list(sessions), "action": actions, "time": time})
    doubled = pl.concat([rows, rows])
    assert "appended twice" in get_load_error(doubled)
    loaded = corpus.load(doubled, mapping={"duplicates": "drop"})
    assert (loaded.events["action"].to_list(), loaded.left_out.duplicates) == (
        actions,
        len(actions),
    )
    assert corpus.load(doubled, mapping={"duplicates": "keep"}).events.height == doubled.height


@pytest.mark.parametrize(("sessions", "actions"), [("aaaa", "xyxy"), ("abab" * 4, "xxyy" * 4)])
def test_short_or_looping_repetition_without_times_is_kept(sessions, actions):
    rows = pl.DataFrame({"session": list(sessions), "action": list(actions)})
    assert corpus.load(rows).events.height == rows.height


@pytest.mark.parametrize("step_back_s", [35, 300, 86_400])
def test_unix_clock_that_is_set_back_is_refused(step_back_s):
    times = [1.8e9 + 10 * index - step_back_s * (index >= 5) for index in range(10)]
    rows = pl.DataFrame({"session": "s", "action": list("abcdefghij"), "time": times})
    assert "was set back" in get_load_error(rows)
    assert "".join(corpus.load(rows, mapping={"order": "file"}).events["action"]) == "abcdefghij"
