"""The examples of SciPy's solvers run, agree with SciPy, and give errors that cover the truth."""

import matplotlib.image
import numpy as np
import pytest
import scipy.optimize
import scipy.stats

from tests.compiler.solvers.problems import assert_close, looped
from tests.examples.test_batched import figures, load


def test_the_fits_are_scipys(capsys):
    example = load("curve_fit")
    _, t, ys = example.simulate(10, np.random.default_rng(4))
    expected = looped(lambda y: example.fit.__wrapped__(t, y), ys)
    parameters, errors = example.fit(t, ys)
    np.testing.assert_allclose(parameters, expected[0], atol=1e-5)
    np.testing.assert_allclose(errors, expected[1], rtol=1e-3)

    failed, covered = figures(example, capsys)
    assert failed == 1
    assert covered == pytest.approx(0.95, abs=0.02)


def test_the_spots_are_found_and_plotted(capsys, tmp_path):
    example = load("gaussian_spots")
    _, images = example.simulate(10, np.random.default_rng(5))
    for ours, theirs in zip(example.locate(images), looped(example.locate.__wrapped__, images), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)

    example.main(tmp_path / "spots.png")
    error, covered = (float(line.rpartition(":")[2]) for line in capsys.readouterr().out.splitlines())
    assert error < 0.1
    assert covered == pytest.approx(0.95, abs=0.02)
    assert matplotlib.image.imread(tmp_path / "spots.png").std() > 0.1


def test_the_estimates_maximise_the_joint_density(capsys):
    example = load("maximum_likelihood")
    _, series = example.simulate(3, 60, np.random.default_rng(6))
    lags = abs(np.subtract.outer(range(60), range(60)))

    def densest(y):
        def surprise(p):
            covariance = p[1] ** 2 / (1 - p[0] ** 2) * p[0] ** lags + p[2] ** 2 * np.eye(60)
            return -scipy.stats.multivariate_normal.logpdf(y, cov=covariance)

        return scipy.optimize.minimize(surprise, [0.8, 0.7, 0.7], bounds=example.BOUNDS).x

    assert_close([example.estimate(series)[0]], [looped(densest, series)], 1e-3)

    converged, covered = figures(example, capsys)
    assert converged == 1
    assert covered == pytest.approx(0.95, abs=0.02)
