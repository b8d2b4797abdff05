import numpy as np
import pytest

from ckbook import layout
from tests.support import ground_truth


def test_the_waves_steps_add_up_to_the_product():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(40, 20)), rng.normal(size=(70, 20)), np.zeros((40, 70))
    for block, step, wave in np.ndindex(6, 2, 4):
        in_a, in_b, in_c = layout.gemm_footprint(40, 70, 20, block, step, wave)
        c += in_c * ((a * in_a) @ (b * in_b).T)
    np.testing.assert_allclose(c, a @ b.T)


@pytest.mark.parametrize(("operand", "name"), [(0, "A"), (1, "A"), (2, "C")])
def test_a_lane_holds_what_cks_instruction_gives_it(operand, name):
    (case,) = (c for c in ground_truth("distributions")["cases"] if c["name"] == f"mfma_f16_16x16x16_{name}")
    table = layout.Encoding(**case["encoding"]).table()
    for lane in range(64):
        assert np.argwhere(layout.gemm_footprint(32, 32, 16, 0, 0, 0, lane)[operand]).tolist() == table[lane].tolist()
