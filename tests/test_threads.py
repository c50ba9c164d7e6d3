import threading
import time

import numpy as np
import pytest

from piecefit import threads
from piecefit.fitting.caching import unlocked_property
from piecefit.threads import in_threads

MANY_ROWS = 1_000_000


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 2)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def test_parts_run_side_by_side_and_come_back_in_order():
    both = threading.Barrier(2, timeout=30)
    assert in_threads(lambda part: (both.wait(), part)[1], "abcd", MANY_ROWS) == list("abcd")


def test_small_jobs_and_jobs_within_jobs_stay_on_their_thread():
    def stays(n_rows):
        found = in_threads(lambda _: (time.sleep(0.02), threading.get_ident())[1], range(4), n_rows)
        return set(found) == {threading.get_ident()}

    assert stays(100)
    assert not stays(MANY_ROWS)
    assert in_threads(stays, [MANY_ROWS] * 2, MANY_ROWS) == [True, True]


def test_the_first_part_to_fail_is_reported_though_a_later_one_fails_sooner():
    has_failed = threading.Event()

    def fail(part):
        if part == "a":
            has_failed.wait(30)
        has_failed.set()
        raise ValueError(part)

    with pytest.raises(ValueError, match="a"):
        in_threads(fail, "abcd", MANY_ROWS)


def test_two_objects_compute_a_property_at_once_and_each_only_once():
    both = threading.Barrier(2, timeout=30)

    class Holder:
        @unlocked_property
        def value(self):
            return [both.wait()]

    holders = [Holder(), Holder()]
    first = in_threads(lambda holder: holder.value, holders, MANY_ROWS)
    assert [holder.value for holder in holders] == first
    assert sorted(first) == [[0], [1]]


def test_numpys_error_state_reaches_the_threads():
    with np.errstate(over="ignore"):
        assert in_threads(lambda _: np.geterr()["over"], "ab", MANY_ROWS) == ["ignore"] * 2
