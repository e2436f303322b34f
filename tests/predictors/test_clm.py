import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from statsmodels.miscmodels.ordinal_model import OrderedModel

from sklearn_aam import OrdinalCLM
from sklearn_aam.exceptions import InputError

DISTRIBUTIONS = {
    "logit": stats.logistic,
    "probit": stats.norm,
    "cloglog": stats.gumbel_l,
    "loglog": stats.gumbel_r,
    "cauchit": stats.cauchy,
}
R_TABLES = {"wine": "rating", "soup": "SURENESS", "housing": "Sat"}


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("name", R_TABLES)
def test_matches_r(name, link, data_dir):
    table = pd.read_csv(data_dir / "ordinal" / f"{name}.csv")
    fits = pd.read_csv(data_dir / "ordinal" / "reference_fits.csv", index_col="term")
    expected = fits[(fits["dataset"] == name) & (fits["link"] == link)]
    dummies = pd.get_dummies(table, prefix_sep="")
    X, y = dummies[[term for term in expected.index if term in dummies]], table[R_TABLES[name]]
    levels = ["Low", "Medium", "High"] if name == "housing" else None
    model = OrdinalCLM(link, alpha=0, levels=levels).fit(X, y, table.get("Freq"))
    summary = model.summary(X, y, sample_weight=table.get("Freq"))
    assert list(summary.index) == list(expected.index[:-1])
    columns = ["estimate", "std_error"]
    assert_allclose(summary[columns], expected[columns][:-1], atol=1e-5, rtol=0)
    log_likelihood = expected.loc["logLik", "estimate"]
    assert model.log_likelihood_ == pytest.approx(log_likelihood, abs=1e-6)
    aic = model.aic(X, y, sample_weight=table.get("Freq"))
    assert aic == pytest.approx(2 * len(summary) - 2 * log_likelihood)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy")
@pytest.mark.parametrize("link", DISTRIBUTIONS)
def test_matches_statsmodels(link, draw_ordinal):
    X, y = draw_ordinal(300, 3)
    reference = OrderedModel(y, X, distr=DISTRIBUTIONS[link]).fit(method="bfgs", gtol=1e-6, disp=0)
    model = OrdinalCLM(link, alpha=0).fit(X, y)
    assert_allclose(model.coef_, reference.params[:3], atol=1e-4)
    assert_allclose(model.predict_proba(X), reference.predict(X), atol=1e-4)
    assert_allclose(model.summary(X, y)["std_error"][3:], reference.bse[:3], atol=1e-4)


@pytest.mark.parametrize("link", DISTRIBUTIONS)
@pytest.mark.parametrize("columns", ["independent", "correlated", "collinear", "skewed", "rare"])
def test_large_fits_reach_the_optimum(columns, link, draw_ordinal):
    X, y = draw_ordinal(3000, 20)
    X = {
        "independent": X,
        "correlated": X.cumsum(axis=1) * np.logspace(-4, 4, 20),
        "collinear": X[:, :1] + 1e-4 * X,
        "skewed": np.exp(X),
        "rare": np.column_stack([X, np.arange(len(X)) % 300 == 1]),
    }[columns]
    model = OrdinalCLM(link, alpha=0).fit(X, y)
    bounds = np.r_[-1e300, model.thresholds_, 1e300][[y, y + 1]] - X @ model.coef_
    bounds, distribution = bounds.clip(-1e9, 1e9), DISTRIBUTIONS[link]
    with np.errstate(over="ignore"):
        probability, density = np.diff(distribution.cdf(bounds), axis=0), distribution.pdf(bounds)
    assert model.log_likelihood_ == pytest.approx(np.log(probability).sum(), abs=1e-4)
    orthonormal = np.linalg.qr(X - X.mean(axis=0))[0]
    assert np.abs(np.diff(density, axis=0) / probability @ orthonormal).max() < 1e-3


@pytest.mark.parametrize("shape", [(200, 5), (30, 100)])
def test_the_penalty_is_on_the_mean_loss_and_standardised_columns(shape, draw_ordinal):
    X, y = draw_ordinal(*shape, n_levels=2)
    Z = stats.zscore(X)
    scale = (0.05 * len(X)) ** -0.5  # turns scikit-learn's default penalty into ours
    reference = LogisticRegression(tol=1e-10).fit(Z * scale, y)
    model = OrdinalCLM(alpha=0.05).fit(X, y)
    assert_allclose(model.coef_ * X.std(axis=0), reference.coef_[0] * scale, atol=1e-5)


@pytest.mark.parametrize("link", DISTRIBUTIONS)
@pytest.mark.parametrize("y", [[0, 0, 1, 1, 2, 2], [0, 1, 1, 1, 1, 1]], ids=["complete", "quasi"])
def test_separation_is_finite_with_the_penalty_and_warns_without(y, link):
    X = np.array([[0.0], [0], [1], [1], [2], [2]])
    assert np.abs(OrdinalCLM(link).fit(X, y).coef_) < 50
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        OrdinalCLM(link, alpha=0).fit(X, y)


def test_a_signal_between_two_nearly_equal_columns_is_found(draw_ordinal):
    X, y = draw_ordinal(3000, 40)
    hidden = np.column_stack([X[:, :-1], X[:, 0] + 1e-5 * X[:, -1]])
    expected = OrdinalCLM(alpha=0).fit(X, y).log_likelihood_
    assert OrdinalCLM(alpha=0).fit(hidden, y).log_likelihood_ == pytest.approx(expected, abs=1e-3)


def test_one_separated_category_in_a_large_table_warns(draw_ordinal):
    X, y = draw_ordinal(5000, 20)
    X[:, 0] = (y == 3) & (np.arange(len(y)) < 20)
    with pytest.warns(ConvergenceWarning, match="separate"):
        OrdinalCLM(alpha=0).fit(X, y)


def test_too_few_steps_warn(draw_ordinal):
    with pytest.warns(ConvergenceWarning, match="stopped after 1 steps"):
        OrdinalCLM(max_iter=1).fit(*draw_ordinal(100, 2))


def test_class_weights_act_as_sample_weights(draw_ordinal):
    X, y = draw_ordinal(200, 3)
    y = np.minimum(y, 1)
    balanced = OrdinalCLM(alpha=0, class_weight="balanced").fit(X, y)
    weighted = OrdinalCLM(alpha=0).fit(X, y, 1 / np.bincount(y)[y])
    assert_allclose(balanced.predict_proba(X), weighted.predict_proba(X), atol=1e-5)
    # They are not counts, so the standard errors are a sandwich.
    glm = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=1 / np.bincount(y)[y])
    assert_allclose(balanced.summary(X, y)["std_error"], glm.fit(cov_type="HC0").bse, rtol=1e-4)


def test_text_levels_need_an_order():
    X, y = [[0], [1], [2], [1.2]], ["low", "mid", "high", "low"]
    with pytest.warns(UserWarning, match="levels="):
        OrdinalCLM().fit(X, y)
    ordered = pd.Series(pd.Categorical(y, ["low", "mid", "high"], ordered=True))
    model = OrdinalCLM().fit(X, ordered)
    assert model.predict([[-1], [3]]).tolist() == ["low", "high"]
    assert pd.isna(model.predict([[np.nan]])).all()


def test_clustered_errors_match_statsmodels(draw_ordinal):
    X, y = draw_ordinal(400, 3, n_levels=2)
    groups = np.argsort(np.argsort(X[:, 0] + y)) // 20
    reference = sm.Logit(y, sm.add_constant(X)).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False}
    )
    summary = OrdinalCLM(alpha=0).fit(X, y).summary(X, y, groups=groups)
    assert_allclose(summary["std_error"], reference.bse * np.sqrt(20 / 19), rtol=1e-4)
    margin = stats.t(19).ppf(0.975) * summary["std_error"]
    assert_allclose(summary["upper"], summary["estimate"] + margin)


def test_repeated_frames_add_no_certainty_when_clustered(draw_ordinal):
    X, y = draw_ordinal(500, 2)
    rows = np.repeat(np.arange(len(X)), 10)
    once, repeated = OrdinalCLM(alpha=0).fit(X, y), OrdinalCLM(alpha=0).fit(X[rows], y[rows])
    errors = repeated.summary(X[rows], y[rows], groups=rows)["std_error"]
    assert_allclose(errors, once.summary(X, y)["std_error"], rtol=0.1)


def test_aliased_terms_have_no_standard_error(draw_ordinal):
    X, y = draw_ordinal(200, 2)
    wide = np.column_stack([X, X[:, 1], np.ones(len(X))])
    model, clean = OrdinalCLM(alpha=0).fit(wide, y), OrdinalCLM(alpha=0).fit(X, y)
    errors = model.summary(wide, y)["std_error"]
    assert errors[["x1", "x2", "x3"]].isna().all()
    assert_allclose(errors[:4], clean.summary(X, y)["std_error"][:4], rtol=1e-5)
    assert model.aic(wide, y) == pytest.approx(clean.aic(X, y))


def test_tables_of_several_aus(study):
    X, y, subjects = study
    y = y.assign(AU09=0)
    model = OrdinalCLM(levels=range(6)).fit(X, y)
    summary = model.summary(X, y, groups=subjects)
    assert summary.loc["AU12"].index[:4].tolist() == ["0|1", "1|2", "2|5", "x0"]
    assert summary.loc[("AU12", "x1"), "p_value"] < 0.01
    assert model.aic(X, y).index.tolist() == ["AU04", "AU12", "AU25"]
    assert_allclose(
        np.diag(model.covariance(X, y, groups=subjects).loc["AU04"]),
        summary.loc["AU04", "std_error"] ** 2,
    )
    with pytest.raises(InputError, match="fitted on"):
        model.summary(X[::-1], y)


def test_proportional_odds_statistic_matches_a_numerical_score_test(draw_ordinal):
    X, y = draw_ordinal(200, 2, n_levels=3)
    model = OrdinalCLM(alpha=0).fit(X, y)

    def log_proba(params):  # with an intercept and slopes for each threshold
        below = stats.logistic.cdf(sm.add_constant(X) @ params.reshape(2, 3).T)
        return np.log(np.diff(below, prepend=0, append=1))

    params = np.ravel([[threshold, *-model.coef_] for threshold in model.thresholds_])
    slopes = (
        np.array([log_proba(params + h) - log_proba(params - h) for h in 1e-6 * np.eye(6)]) / 2e-6
    )
    score = slopes[:, np.arange(len(y)), y].sum(axis=1)
    information = np.einsum("aik,bik,ik->ab", slopes, slopes, np.exp(log_proba(params)))
    result = model.test_proportional_odds(X, y).loc["all"]
    assert result["statistic"] == pytest.approx(score @ np.linalg.solve(information, score), 1e-4)
    assert result["df"] == 2


def test_proportional_odds_test_holds_its_size_with_correlated_frames(draw_ordinal):
    rows, p_values = np.repeat(np.arange(100), 5), []
    for seed in range(60):
        X, y = (array[rows] for array in draw_ordinal(100, 1, n_levels=3, seed=seed))
        model = OrdinalCLM(alpha=0).fit(X, y)
        tests = [model.test_proportional_odds(X, y, groups=groups) for groups in (None, rows)]
        p_values.append([test.loc["all", "p_value"] for test in tests])
    naive, clustered = np.mean(np.array(p_values) < 0.05, axis=0)
    assert clustered < 0.12 < 0.25 < naive


def test_proportional_odds_test_names_the_feature_at_fault(draw_ordinal):
    X, y = draw_ordinal(2000, 2, n_levels=3)
    extra = np.random.default_rng(1).normal(size=len(y))
    X, y = (
        np.column_stack([X, extra]),
        np.where(y > 0, np.where(np.abs(extra) > 1, 1 + (extra > 0), y), 0),
    )
    p_values = OrdinalCLM(alpha=0).fit(X, y).test_proportional_odds(X, y)["p_value"]
    assert p_values.drop("all").idxmin() == "x2"
    assert p_values["all"] < 1e-6
    binary = OrdinalCLM().fit(X, y > 0)
    assert binary.test_proportional_odds(X, y > 0)["p_value"].isna().all()
