from dataclasses import replace

import numpy as np
import pytest

from remora.models import catalog
from remora.models.decide import decide
from remora.reading import read_report
from support.campus import Campus
from support.street import TASKS

pytestmark = pytest.mark.parametrize("task", TASKS)


def answers(task, cover_sets, explore=0.0, draws=1):
    """The patterns [draw, cell] for a macro and three picos."""
    report, rng = read_report(Campus(None, task, "n", gives=()).report()), np.random.default_rng(0)
    report = replace(report, cover_sets=cover_sets and np.array(cover_sets, bool))
    model = catalog.shipped(catalog.DEFAULT_MODEL[task])
    return np.array([decide(report, model, explore, rng).action.muted for _ in range(draws)])


def test_one_cell_of_each_set_stays_on_and_no_more(task):
    assert answers(task, None).tolist() == [[False, True, True, True]]
    assert answers(task, [[1, 0, 0, 1]]).tolist() == [[False, True, True, True]]
    assert answers(task, [[0, 1, 1, 0], [0, 0, 1, 1]]).tolist() == [[False, True, False, True]]


def test_exploration_leaves_no_hole_either(task):
    assert not answers(task, [[0, 1, 0, 1]], explore=0.9, draws=20)[:, [1, 3]].all(axis=1).any()


def test_nor_does_the_fallback(task):
    report = read_report(Campus(None, task, "n", gives=()).report())
    report = replace(report.with_muted(report.cells.can_mute), cover_sets=np.array([[0, 1, 0, 1]], bool))

    assert not decide(report, None).action.muted[[1, 3]].all()
