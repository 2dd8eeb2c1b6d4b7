"""A small run of benchmarks/coverage.py. A share of 0.95 among 150 tables has a standard error of 0.018."""

import numpy as np
import pytest

from benchmarks.coverage import CLUSTERED, PLAIN, TWO_GROUPS, WEIGHTED, coverage, gaps_found, rejections

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")


@pytest.mark.parametrize("design", [PLAIN, WEIGHTED, CLUSTERED], ids=lambda design: design.name)
def test_intervals_cover_the_true_values(design):
    shares = list(coverage(design, 150, population=200_000, resamples=200).values())
    assert min(shares) >= 0.9
    assert 0.925 <= np.mean(shares) <= 0.975


def test_compare_rejects_about_one_true_tie_in_twenty():
    shares = [share for design in (PLAIN, CLUSTERED) for share in rejections(design, 100, resamples=200).values()]
    assert 0.025 <= np.mean(shares) <= 0.075


def test_compare_groups_finds_a_gap_in_about_one_table_of_noise_in_twenty():
    shares = [share for design in TWO_GROUPS[::3] for share in gaps_found(design, 100, resamples=200).values()]
    assert 0.025 <= np.mean(shares) <= 0.075
