"""Ridge regression onto one-hot classes, with its penalty chosen by leaving groups out.

Leaving a group out has a closed form, so one eigendecomposition serves every group and penalty.
The final fit reads the values a block at a time, so its memory does not grow with the clips.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import log_softmax

from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Floats, Ints

PENALTIES = 10.0 ** np.arange(-3, 3.1, 0.5)
"""On standardised values, against a weighted mean of squared errors."""

_TUNING_CLIPS = 1_500
_SHARPNESSES = 2.0 ** np.arange(0, 6.1, 0.25)

ReadRows = Callable[[Ints], Floats]


@dataclass(frozen=True)
class LinearModel:
    """`values @ weights + offsets` are logits."""

    weights: Floats
    offsets: Floats
    penalty: float


def clip_weights(labels: Ints) -> Floats:
    """Weigh by 1 / sqrt(the class's count), as the paper's best recipe does. They sum to one."""
    weights = np.bincount(labels)[labels] ** -0.5
    return weights / weights.sum()


def row_blocks(count: int) -> Iterable[Ints]:
    return np.array_split(np.arange(count), -(-count // 1024))


def _moments(read: ReadRows, weights: Floats) -> tuple[Floats, Floats]:
    mean = sum(weights[rows] @ read(rows) for rows in row_blocks(len(weights)))
    variance = sum(
        weights[rows] @ np.square(read(rows) - mean) for rows in row_blocks(len(weights))
    )
    deviation = np.sqrt(variance)
    # A value that varies only by rounding would be blown up into noise.
    return np.asarray(mean), np.where(deviation > 1e-6 * np.abs(mean) + 1e-30, deviation, np.inf)


def held_out_outputs(
    values: Floats, targets: Floats, weights: Floats, groups: Sequence[str]
) -> Floats:
    """Return (penalties, rows, classes): each row's output from a fit without its group."""
    root = np.sqrt(weights / weights.sum())[:, None]
    centred = root * (values - np.square(root).T @ values)
    eigenvalues, basis = scipy.linalg.eigh(centred @ centred.T, driver="evd")
    # The hat matrix is basis * shrinkage * basis', plus the unpenalised intercept's projection.
    basis = np.hstack([basis, root])
    projected = basis.T @ (root * targets)
    shrinkages = [np.append(eigenvalues / (eigenvalues + penalty), 1) for penalty in PENALTIES]
    names, outputs = np.asarray(groups), np.empty((len(PENALTIES), *targets.shape))
    for rows in (np.flatnonzero(names == name) for name in np.unique(names)):
        own_basis, own_root, own_targets = basis[rows], root[rows], targets[rows]
        for output, shrinkage in zip(outputs, shrinkages, strict=True):
            shrunk = own_basis * shrinkage
            residuals = own_root * own_targets - shrunk @ projected
            unexplained = np.eye(len(rows)) - shrunk @ own_basis.T
            output[rows] = own_targets - np.linalg.solve(unexplained, residuals) / own_root
    return outputs


def _tune(values: Floats, labels: Ints, classes: int, groups: Sequence[str]) -> tuple[float, float]:
    """Return the penalty, and the factor that turns outputs into logits, of least log loss."""
    groups_of = Counter(label for label, _ in set(zip(labels.tolist(), groups, strict=True)))
    if max(groups_of.values()) < 2:  # leaving a group out would leave its class out
        return 1.0, 4.0
    weights = clip_weights(labels)
    outputs = held_out_outputs(values, np.eye(classes)[labels], weights, groups)
    losses = np.array(
        [
            -log_softmax(sharpness * outputs, axis=2)[:, np.arange(len(labels)), labels] @ weights
            for sharpness in _SHARPNESSES
        ]
    )
    sharpness, penalty = np.unravel_index(losses.argmin(), losses.shape)
    return float(PENALTIES[penalty]), float(_SHARPNESSES[sharpness])


def fit_ridge(
    read: ReadRows, labels: Ints, classes: int, groups: Sequence[str], seed: int
) -> LinearModel:
    """Fit on all rows. `read` returns the values of the rows that it is given."""
    weights = clip_weights(labels)
    mean, deviation = _moments(read, weights)

    def standardised(rows: Ints) -> Floats:
        return (read(rows) - mean) / deviation

    sample = Draws(seed, "tuning").sample(len(labels), _TUNING_CLIPS)
    penalty, sharpness = _tune(
        standardised(sample), labels[sample], classes, [groups[at] for at in sample]
    )
    gram, moment = penalty * np.eye(len(mean)), np.zeros((len(mean), classes))
    for rows in row_blocks(len(labels)):
        root = np.sqrt(weights[rows])[:, None]
        block = root * standardised(rows)
        gram += block.T @ block
        moment += block.T @ (root * np.eye(classes)[labels[rows]])
    slopes = scipy.linalg.solve(gram, moment, assume_a="pos", overwrite_a=True) / deviation[:, None]
    offsets = np.bincount(labels, weights, classes) - mean @ slopes
    return LinearModel(sharpness * slopes, sharpness * offsets, penalty)
