"""Specimens are judged in blocks, which no answer may show."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from threadpoolctl import threadpool_limits

import pestscout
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


def test_no_confidence_depends_on_its_place_or_on_the_threads_of_blas():
    """The built-in model is large enough for BLAS to part its products, and one row in 300 would round otherwise."""
    model = pestscout.load()
    photos = [Viewed("", [Spotted(np.array([0, 0, 9, 9]), embedding)]) for embedding in model.examples.embeddings]
    judge = Judge(model.namer)
    with threadpool_limits(1):
        shifted = judge(photos[6:])
    with threadpool_limits(2):
        assert judge(photos)[6:] == shifted


@given(arrays(float, (3, 4), elements=st.floats(-1e6, 1e6) | st.just(-np.inf)))
def test_log_sum_exp_is_numpys(rows):
    np.testing.assert_allclose(log_sum_exp(rows), np.logaddexp.reduce(rows, axis=1), atol=1e-9)
