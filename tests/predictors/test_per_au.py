import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sklearn_aam import OrdinalCLM, PerAU


@pytest.mark.filterwarnings("ignore:Unknown solver options", "ignore::DeprecationWarning:mord")
@pytest.mark.parametrize("name", ["LogisticAT", "LogisticIT", "LogisticSE", "OrdinalRidge"])
def test_mord_works_with_gaps_and_uncoded_labels(name, study):
    mord = pytest.importorskip("mord")
    X, y, _ = study
    model = PerAU(getattr(mord, name)()).fit(X, y.assign(AU09=0))
    predicted = model.predict(X)
    assert np.nanmean(np.abs(predicted[:, :3] - y)) < 0.6
    if name != "OrdinalRidge":
        assert set(predicted[~np.isnan(predicted)]) == {0, 1, 2, 5}
        assert_allclose(np.sum(model.predict_proba(X[1:17]), axis=2), 1)


def test_the_estimator_sees_real_levels_and_the_weights_of_its_rows(study):
    X, y, subjects = study
    inner = OrdinalCLM(levels=range(6), class_weight={5: 3})
    wrapped = PerAU(inner, levels=range(6)).fit(X, y, sample_weight=1 + subjects)
    direct = inner.fit(X, y, sample_weight=1 + subjects)
    assert_allclose(wrapped.predict_proba(X), direct.predict_proba(X), atol=1e-9)


def test_only_the_estimators_methods_are_offered(study):
    X, y, _ = study
    model = PerAU(LinearSVC()).fit(X, y)
    assert_array_equal(model.decision_function(X) > 0, model.predict(X) > 0)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(PerAU(Ridge()), "decision_function")


def test_column_names_reach_the_estimator(study):
    X, y, _ = study
    table = pd.DataFrame(X, columns=list("abcdef"))
    inner = make_pipeline(make_column_transformer(("passthrough", ["a"])), Ridge())
    assert_allclose(
        PerAU(inner).fit(table, y).predict(table), PerAU(Ridge()).fit(X[:, :1], y).predict(X[:, :1])
    )
