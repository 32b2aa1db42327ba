"""One value has one label, whatever type it comes in."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum

import numpy as np
import pandas as pd
import pytest

from ocerl.base.labels import LabelIndex, is_missing, label

SAME = {
    2: [
        Enum("Size", {"TWO": 2}).TWO,
        2,
        2.0,
        np.int8(2),
        np.float32(2),
        Decimal("2.00"),
        np.array(2),
        np.array([2]),
        (2,),
    ],
    0: [0, -0.0],
    10**20 + 1: [10**20 + 1, Decimal(10**20 + 1)],
    "0.1": [0.1, np.float32(0.1), float(np.float32(0.1)), Decimal("0.10")],
    "True": [True, np.True_],
    "é": ["é", " e\u0301 ", np.str_("é"), "é".encode()],
    "(14, 10, 0)": [(14, 10, False), [14.0, 10, 0], np.array([14, 10, 0])],
    "(a, 1)": [("a", 1), {"y": 1, "x": "a"}],
    "(0, 5]": [pd.Interval(0, 5)],
    "2020-01": [pd.Period("2020-01")],
    "2020-01-02": [date(2020, 1, 2), pd.Timestamp("2020-01-02"), np.datetime64("2020-01-02", "ns")],
    "2020-01-02 03:00:00+00:00": [
        datetime(2020, 1, 2, 3, tzinfo=UTC),
        datetime(2020, 1, 2, 4, tzinfo=timezone(timedelta(hours=1))),
        pd.Timestamp("2020-01-02 12:00", tz="Asia/Tokyo"),
    ],
    "1 day, 0:00:00": [timedelta(1), pd.Timedelta("1D"), np.timedelta64(24, "h")],
}


@pytest.mark.parametrize("expected", SAME)
def test_equal_values_share_a_label(expected):
    assert [label(value) for value in SAME[expected]] == [expected] * len(SAME[expected])
    assert label(expected) == expected


def test_tuples_of_text_with_commas_stay_apart():
    assert label(("a, b", "c")) != label(("a", "b, c"))


@pytest.mark.parametrize(
    ("spelt", "value"),
    [
        ("1.0", 1),
        (1, "1.0"),
        ("01", 1),
        ("1.50", 1.5),
        ("0,5", 0.5),
        ("('0,5', a)", (0.5, "a")),
        ("TRUE", True),
        (1, True),
        ("(14, 10, False)", np.array([14, 10, 0])),
        ("('a', 1)", ["a", 1.0]),
        ("(0.0, 5.0]", pd.Interval(0, 5)),
        ("2020-01-02T00:00:00.000000", date(2020, 1, 2)),
    ],
)
def test_a_value_finds_the_label_that_a_program_wrote_for_it(spelt, value):
    assert LabelIndex(["other", spelt]).find(value) == 1


def test_the_exact_spelling_wins_and_codes_find_only_themselves():
    index = LabelIndex(["01", "1.0", 1, "2.0", "02", "1.1", "(0, 5]"])
    values = ["01", 1.0, 1, "1", 2, "001", "1.10", (0, 5)]
    assert index.find_all(values).tolist() == [0, 1, 2, 2, -1, -1, -1, -1]


def test_gaps():
    assert all(map(is_missing, [None, np.nan, pd.NA, pd.NaT, np.ma.masked, np.datetime64("NaT")]))
    assert not any(map(is_missing, [0, "NA", "nan", (), np.zeros(2)]))
