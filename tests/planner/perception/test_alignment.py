import numpy as np
import pytest

from slotpush.core.geometry import wrap_angle
from slotpush.planner.perception.alignment import align, strengths, symmetry_order

ORDERS = np.arange(13)


@pytest.mark.parametrize("symmetry", range(1, 9))
def test_a_turn_is_recovered_up_to_symmetry(symmetry):
    rng = np.random.default_rng(symmetry)
    spectra = 0.1 * np.exp(1j * rng.uniform(-np.pi, np.pi, (50, 5, 13))) * (ORDERS % symmetry == 0)
    spectra[..., 0] = 0.5
    turns = rng.uniform(-np.pi, np.pi, 50)
    found, mismatch = align(spectra, spectra * np.exp(1j * turns[:, None, None] * ORDERS))
    assert np.abs(wrap_angle(found - turns, symmetry)).max() < 1e-3 and mismatch.max() < 0.06
    assert (symmetry_order(strengths(spectra)) == symmetry).all()
    assert not symmetry_order(strengths(spectra * (ORDERS == 0))).any()
