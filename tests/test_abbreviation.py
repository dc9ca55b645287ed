from itertools import product

import pytest

from goalie_sdk.abbreviation import abbreviate_names


def test_abbreviate_names_keeps_names_that_fit():
    assert abbreviate_names(["cave", "x" * 14], 14) == {"cave": "cave", "x" * 14: "x" * 14}


@pytest.mark.parametrize("max_length", [14, 26])
@pytest.mark.parametrize("difference_count", [1, 2, 4])
def test_abbreviate_names_differing_in_middle_gives_distinct_labels(max_length, difference_count):
    separator = "_of_the_northern_kingdom_"
    names = [
        separator.join(["quest", *parts, "end"])
        for parts in product(["a", "b", "", "10"], repeat=difference_count)
    ]
    labels = abbreviate_names(names, max_length)
    assert len(set(labels.values())) == len(names)
    assert max(map(len, labels.values())) <= max_length
