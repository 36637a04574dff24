from functools import reduce

from remora.breaker import Breaker, Harm

BAD = Harm.disconnected


def after(feedbacks, breaker=None):
    return reduce(Breaker.after, feedbacks, breaker or Breaker())


def test_it_opens_on_lasting_harm_and_not_on_harm_now_and_then():
    assert after([BAD, None] * 300).open_for is None
    assert after([BAD] * 11).open_for is None
    assert after([Harm.wrong_unit, BAD, BAD, None] * 4).open_for == BAD


def test_it_stays_open_while_the_harm_goes_on_and_closes_once_it_ends():
    opened = after([BAD] * 12 + [None, None, BAD] * 100)
    assert opened.open_for == BAD and opened.credit_lacking == 10
    assert after([None] * 9, opened).open_for == BAD
    assert after([None] * 10 + [BAD], opened).open_for is None


def test_harm_that_the_model_brings_back_keeps_it_out_for_longer_each_time_but_not_for_ever():
    breaker, waits = Breaker(), []
    for _ in range(9):
        breaker = after([BAD] * 12, breaker)
        waits.append(breaker.credit_lacking)
        breaker = after([None] * waits[-1], breaker)
    assert waits == [10, 20, 40, 80, 160, 320, 640, 640, 640]
    assert after([None] * 1100 + [BAD] * 12, breaker).credit_lacking == 10
