import numpy as np
import pytest

from uabench_hf.arrays import product_on_this_thread


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("count", [0, 1, 7])
def test_the_product_on_one_thread_is_numpys(count, order):
    random = np.random.default_rng(0)
    rows = random.normal(size=(count, 30)).astype(np.float32)
    matrix = np.array(random.normal(size=(30, 4)), order=order)
    np.testing.assert_allclose(product_on_this_thread(rows, matrix), rows @ matrix, strict=True)
