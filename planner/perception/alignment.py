"""Angles and symmetry, from circular harmonics (..., rings, orders)."""

import numpy as np
from numpy.typing import ArrayLike

ANGLES = 128
# A harmonic weaker than this, plus a share of the shape's strongest, is the encoder's noise.
NOISE = 0.022
NOISE_SHARE = 0.07
# An outline that is expected to be off by some share of its size is noisier, most in its low orders.
NOISE_PER_BLUR = (0.7, 0.7, 0.7, 0.6, 0.5, 0.18)


def align(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The turn that best lays `source` on `target`, and the mismatch left then. The two broadcast."""
    # The overlap at every angle is a Fourier series in the products of the harmonics.
    products = (source * target.conj()).sum(-2)
    products[..., 0] *= 2
    overlap = np.fft.irfft(products, ANGLES) * (ANGLES / 2)
    best = overlap.argmax(-1)[..., None]
    before, peak, after = (np.take_along_axis(overlap, (best + i) % ANGLES, -1)[..., 0] for i in (-1, 0, 1))
    between = 0.5 * (after - before) / np.maximum(2 * peak - before - after, 1e-12)
    peak = peak + 0.25 * (after - before) * between
    power = (np.abs(source) ** 2).sum((-2, -1)) + (np.abs(target) ** 2).sum((-2, -1))
    turn = (best[..., 0] + between) * (2 * np.pi / ANGLES)
    return (turn + np.pi) % (2 * np.pi) - np.pi, np.sqrt(np.maximum(power - 2 * peak, 0))


def strengths(spectra: np.ndarray) -> np.ndarray:
    """Of each order from 1 up. A turn does not change them."""
    return np.linalg.norm(spectra[..., 1:], axis=-2)


def symmetry_order(strength: np.ndarray, blur: ArrayLike = 0.0) -> np.ndarray:
    """Each shape's order of rotational symmetry, 0 for round. Order n has only multiples of n."""
    falling = np.take(NOISE_PER_BLUR, np.arange(strength.shape[-1]), mode="clip")
    noise = np.maximum(NOISE, falling * np.asarray(blur)[..., None])
    real = strength > noise + NOISE_SHARE * strength.max(-1, keepdims=True)
    return np.gcd.reduce(real * np.arange(1, strength.shape[-1] + 1), -1)
