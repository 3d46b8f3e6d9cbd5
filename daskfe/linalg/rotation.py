"""Turn leading components into factors on each of which few features lie far out."""

import numpy as np

from daskfe.engine import Array

_MOST_STEPS = 300
_SETTLED = 0.005  # radians in a step; sampling error turns a factor of 40,000 features by as much
_GRID = 2.0**-12  # in standard deviations
_MOMENTUM = 0.8  # about halves the steps
# Normal noise has no curvature, so Newton's step alone would spin such factors for ever.
_DAMPING = 0.1


def sparse_rotation(vectors: Array, steps: int = _MOST_STEPS) -> Array:
    """The orthogonal matrix that makes the orthonormal columns of `vectors` most heavy-tailed.

    It minimises the sum of log cosh, a smooth L1 norm, over ``vectors @ rotation``. That is independent
    component analysis for sparse sources, by damped Newton steps on each pair of factors. It starts from
    the components themselves, so no seed is needed. Each factor's longer tail is positive.

    >>> factors = np.eye(20)[:, :2]
    >>> mixed = factors @ np.array([[0.8, 0.6], [-0.6, 0.8]])
    >>> np.allclose(mixed @ sparse_rotation(mixed), factors, atol=0.01)
    True
    """
    size, count = vectors.shape
    # The steps magnify small differences, so those that the order of a sum leaves are rounded away.
    standard, identity = (np.round(vectors * np.sqrt(size) / _GRID) * _GRID).astype(np.float32), np.eye(count)
    rotation, angles = identity, np.zeros_like(identity)
    factors, slopes = np.empty((2, size, count), np.float32)  # new memory in each step would double its time
    for _ in range(steps if count > 1 else 0):
        np.tanh(np.matmul(standard, rotation.astype(np.float32), out=factors), out=slopes)
        pull = (slopes.T @ factors).astype(float) / size
        bends = np.subtract(1, np.square(slopes, out=slopes), out=slopes)
        curvature = (bends.T @ np.square(factors, out=factors)) / size - pull.diagonal()[:, None]
        newton = np.arctan((pull - pull.T) / (np.maximum(curvature + curvature.T, 0) + _DAMPING))
        if np.linalg.norm(newton, axis=0).max() < _SETTLED:
            break
        angles = newton + _MOMENTUM * angles if np.vdot(newton, angles) > 0 else newton
        rotation = rotation @ (2 * np.linalg.inv(identity - angles / 2) - identity)  # Cayley's transform
    turned = vectors @ rotation
    return rotation * np.where(np.einsum("ij,ij,ij->j", turned, turned, turned) < 0, -1, 1)
