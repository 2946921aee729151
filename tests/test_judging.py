"""Specimens are judged in blocks, which no answer may show."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pestscout.arrays import log_sum_exp
from pestscout.judging import Judge, Spotted, Viewed
from pestscout.naming import Namer


@pytest.fixture(scope="module")
def judge_and_specimens(invent):
    examples = invent([8] * 20 + [0] * 5, noise=3)
    specimens = [Spotted(np.array([0, 0, 9, 9]), embedding) for embedding in examples.embeddings]
    return Judge(Namer.fit(examples, "prototypes")), specimens


@given(st.lists(st.lists(st.integers(0, 159), max_size=20), max_size=6))
def test_a_photo_gets_the_same_rows_in_any_company(judge_and_specimens, photos):
    judge, specimens = judge_and_specimens
    viewed = [Viewed(str(number), [specimens[each] for each in own]) for number, own in enumerate(photos)]
    assert judge(viewed) == [judge([photo])[0] for photo in viewed]


@given(arrays(float, (3, 4), elements=st.floats(-1e6, 1e6) | st.just(-np.inf)))
def test_log_sum_exp_is_numpys(rows):
    np.testing.assert_allclose(log_sum_exp(rows), np.logaddexp.reduce(rows, axis=1), atol=1e-9)
