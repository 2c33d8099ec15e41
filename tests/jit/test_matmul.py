"""Products of small matrices, in every shape of tile."""

import itertools

import numba
import numpy as np

from town_envs.jit.matmul import LANES, add_product


def test_a_product_is_right_and_no_row_depends_on_its_neighbours():
    add = numba.njit(lambda out, left, right: add_product(out, left, right))
    chance = np.random.default_rng(0)
    for rows, width in itertools.product(range(1, 18), range(LANES, 10 * LANES, LANES)):
        start, left, right = (
            chance.standard_normal(shape, np.float32)
            for shape in ((rows, width), (rows, 7), (7, width))
        )
        together, alone = start.copy(), start.copy()
        add(together, left, right)
        for row in range(rows):
            add(alone[row : row + 1], left[row : row + 1], right)
        np.testing.assert_allclose(together, start + left @ right, atol=1e-5)
        assert np.array_equal(together, alone)
