import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn import config_context
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from sklearn_aam import GPIntensityRegressor, GPOrdinalClassifier, OrdinalCLM

FIXED = {"length_scale": 2.0, "signal_variance": 1.5, "noise_variance": 0.1}


def draw(n_rows, n_features=3, n_outputs=3, length_scale=2.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    covariance = RBF(length_scale)(X) + 0.1 * np.eye(n_rows)
    return X, np.linalg.cholesky(covariance) @ rng.normal(size=(n_rows, n_outputs))


def reference_for(model):
    kernel = model.signal_variance_ * RBF(model.length_scale_) + WhiteKernel(model.noise_variance_)
    return GaussianProcessRegressor(kernel, alpha=0, normalize_y=True, optimizer=None)


@pytest.mark.parametrize(
    "params", [{}, FIXED, {"noise_variance": 0.5}, {"length_scale": [1, 2, 3]}]
)
def test_matches_scikit_learn_at_equal_hyperparameters(params):
    X, Y = draw(150)
    Y = Y * [1, 1000, 0.001] + 7
    model = GPIntensityRegressor(**params).fit(X[:100], Y[:100])
    for name, value in params.items():
        assert_allclose(getattr(model, f"{name}_"), value)
    reference = reference_for(model).fit(X[:100], Y[:100])
    assert_allclose(
        model.predict(X, return_std=True), reference.predict(X, return_std=True), rtol=1e-7
    )
    assert_allclose(model.log_marginal_likelihood_value_, reference.log_marginal_likelihood_value_)


@pytest.mark.parametrize("max_exact_rows", [4000, 10])
def test_uncoded_labels_are_left_out_for_their_au_alone(max_exact_rows):
    X, Y = draw(100)
    Y[:30, 0] = Y[50:, 1] = np.nan
    model = GPIntensityRegressor(**FIXED, max_exact_rows=max_exact_rows).fit(X, Y)
    mean, std = model.predict(X + 0.1, return_std=True)
    evidence = 0
    for column, y in enumerate(Y.T):
        reference = reference_for(model).fit(X[~np.isnan(y)], y[~np.isnan(y)])
        expected = reference.predict(X + 0.1, return_std=True)
        assert_allclose((mean[:, column], std[:, column]), expected, atol=1e-4)
        evidence += reference.log_marginal_likelihood_value_
    assert_allclose(model.log_marginal_likelihood_value_, evidence, rtol=1e-6)


@pytest.mark.parametrize(("n_features", "length_scale"), [(1, 0.1), (3, 2), (60, 8)])
def test_reaches_the_marginal_likelihood_of_scikit_learn(n_features, length_scale):
    X, Y = draw(300, n_features, length_scale=length_scale)
    X = stats.zscore(X) * 500 + 1000
    kernel = ConstantKernel() * RBF(500 * length_scale) + WhiteKernel(0.1)
    best = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, Y)
    model = GPIntensityRegressor().fit(X, Y)
    assert model.log_marginal_likelihood_value_ > best.log_marginal_likelihood_value_ - 0.05


def test_keeps_the_units_of_the_columns_when_they_fit_better():
    X, Y = draw(200)
    faint = 0.01 * np.random.default_rng(1).normal(size=(200, 20))
    assert np.ptp(GPIntensityRegressor().fit(np.hstack([X, faint]), Y).length_scale_) == 0


@pytest.mark.parametrize("params", [{}, {"max_exact_rows": 100, "n_inducing": 60}])
def test_intervals_cover_new_labels(params):
    X, Y = draw(1200, n_features=5, n_outputs=5)
    model = GPIntensityRegressor(**params).fit(X[:600], Y[:600])
    mean, std = model.predict(X[600:], return_std=True)
    assert len(model.points_) == params.get("n_inducing", 600)
    assert 0.87 < np.mean(np.abs(Y[600:] - mean) < 1.645 * std) < 0.94
    assert model.score(X[600:], Y[600:]) > 0.7


@pytest.mark.parametrize("n_features", [1, 3])  # groups are larger and smaller than the basis
@pytest.mark.parametrize("size", [1, 20])
def test_left_out_predictions_equal_refits(size, n_features):
    X, Y = draw(60, n_features)
    Y[::7, 0] = np.nan
    groups = np.arange(60) % (60 // size)
    model = GPIntensityRegressor(**FIXED).fit(X, Y)
    mean, std = model.predict_left_out(X, Y, groups if size > 1 else None, return_std=True)
    assert_array_equal(np.isnan(mean), np.isnan(Y))
    for group in range(3):
        test = groups == group
        refit = GPIntensityRegressor(**FIXED).fit(X[~test], Y[~test])
        refit_mean, refit_std = refit.predict(X[test], return_std=True)
        coded = ~np.isnan(Y[test])
        assert_allclose(mean[test][coded], refit_mean[coded], atol=1e-6)
        assert_allclose((std[test] / model.y_std_)[coded], (refit_std / refit.y_std_)[coded], 1e-5)


def test_intensities_stay_within_their_range():
    X = np.linspace(0, 5, 40)[:, None]
    y = pd.DataFrame({"AU04": np.round(X[:, 0]), "angle": X[:, 0]})
    beyond = [[-1], [6]]
    model = GPIntensityRegressor(length_scale=10).fit(X, y)
    assert model.predict(beyond)[:, 0].tolist() == [0, 5]
    assert model.predict(beyond)[1, 1] > 5
    assert model.set_params(clip=False).predict(beyond)[1, 0] > 5
    assert model.predict_levels([[2.1], [9]])[:, 0].tolist() == [2, 5]


def test_video_is_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    intensity = np.repeat(rng.uniform(0, 5, 100), 8)  # each expression is held for some frames
    X = np.column_stack([intensity, np.repeat(rng.normal(size=(100, 4)), 8, axis=0)])
    X += rng.normal(0, 0.01, X.shape)
    y = np.round(intensity)
    assert GPIntensityRegressor().fit(X[:240], y[:240]).score(X[240:], y[240:]) > 0.85


def test_a_pipeline_returns_the_std_with_metadata_routing():
    X, Y = draw(30)
    with config_context(enable_metadata_routing=True):
        _, std = make_pipeline(GPIntensityRegressor()).fit(X, Y).predict(X, return_std=True)
    assert std.shape == Y.shape


def test_ordinal_posterior_matches_a_direct_laplace_approximation(draw_ordinal):
    X, y = draw_ordinal(40, 2, n_levels=3)
    model = GPOrdinalClassifier(length_scale=0.7, signal_variance=2.0).fit(X[:30], y[:30])
    kernel, edges = 2 * RBF(0.7)(X), np.r_[-np.inf, model.thresholds_, np.inf]
    K, across = kernel[:30, :30], kernel[30:, :30]

    def losses(latent):
        return -np.log(np.diff(stats.norm.cdf(edges[[y[:30], y[:30] + 1]] - latent), axis=0)[0])

    root = np.linalg.cholesky(K)
    best = optimize.minimize(lambda u: losses(root @ u).sum() + u @ u / 2, np.zeros(30))
    mode = root @ best.x
    W = (losses(mode + 1e-3) - 2 * losses(mode) + losses(mode - 1e-3)) / 1e-6
    mean = across @ np.linalg.solve(K, mode)
    variance = 2 - np.diag(across @ np.linalg.solve(K + np.diag(1 / W), across.T))
    expected = np.diff(stats.norm.cdf((edges - mean[:, None]) / np.sqrt(1 + variance[:, None])))
    assert_allclose(model.predict_proba(X[30:]), expected, atol=1e-4)
    evidence = -best.fun - np.linalg.slogdet(np.eye(30) + K * W)[1] / 2
    assert_allclose(model.log_marginal_likelihood_value_, evidence, atol=1e-3)


@pytest.mark.parametrize("n_inducing", [1000, 50])
@pytest.mark.parametrize(("bend", "low", "high"), [(0, -0.02, 0.02), (2, 0.2, np.inf)])
def test_ordinal_gp_gains_on_the_linear_model_only_where_it_should(bend, low, high, n_inducing):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 3))
    y = np.digitize(2 * X[:, 0] + bend * X[:, 1] ** 2 + rng.normal(size=2400), [0, 1, 2, 3])
    linear, curved = (
        log_loss(y[400:], model.fit(X[:400], y[:400]).predict_proba(X[400:]))
        for model in (OrdinalCLM(), GPOrdinalClassifier(n_inducing=n_inducing))
    )
    assert low < linear - curved < high


@pytest.mark.parametrize(("n_rows", "noise", "seeds"), [(120, 1, range(20)), (1000, 3, [7])])
def test_noisy_labels_are_not_taken_for_white_noise(n_rows, noise, seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, 5))
        y = X[:, 0] + noise * rng.normal(size=n_rows)
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        learnt, given = (GPIntensityRegressor(length_scale=size).fit(X, y) for size in (None, 5))
        assert learnt.log_marginal_likelihood_value_ > given.log_marginal_likelihood_value_ - 1
