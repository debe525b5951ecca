import pickle

import numpy as np
import pytest
import rvfl
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import brier_score_loss, recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

WEIGHTS = "features are centred near rows and tuned on folds of them, so a repeated row is not just a heavier one"


def expected_failures(estimator):
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return {} if isinstance(estimator, rvfl.RVFLFeatures) else dict.fromkeys(checks, WEIGHTS)


@pytest.mark.filterwarnings("ignore::rvfl.RvflWarning")
@parametrize_with_checks(
    [rvfl.RVFLRegressor(), rvfl.RVFLClassifier(engine="advi"), rvfl.RVFLFeatures()],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow  # The checks' separable classes send the default engine to NUTS.
@pytest.mark.filterwarnings("ignore::rvfl.RvflWarning")
@parametrize_with_checks([rvfl.RVFLClassifier()], expected_failed_checks=expected_failures)
def test_estimator_checks_of_the_default_classifier(estimator, check):
    check(estimator)


def test_pipelines_searches_and_cross_validation(frame):
    X, y = frame[["a", "b"]], frame.y - (frame.site == "west")
    assert cross_val_score(make_pipeline(StandardScaler(), rvfl.RVFLRegressor()), X, y, cv=3).min() > 0.8
    features = make_pipeline(rvfl.RVFLFeatures("classic_rvfl(x, nodes = 100, scope = auto)"), Ridge(1e-3))
    assert cross_val_score(features, X, y, cv=3).min() > 0.7
    flat = "m ~ Normal(0, 1); observe y ~ Normal(m, 1);"
    search = GridSearchCV(rvfl.RVFLRegressor(), {"model": [flat, "gaussian"]}, cv=2, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"model": "gaussian"}


def test_intervals_cover_new_rows(make_frame):
    def coverage(seed):
        frame, new = make_frame(200, seed), make_frame(500, 100 + seed)
        lower, upper = rvfl.RVFLRegressor().fit(frame.drop(columns="y"), frame.y).predict_interval(new.iloc[:, :-1]).T
        return np.mean((lower < new.y) & (new.y < upper))

    # One fit's coverage has an sd of about 0.03.
    assert 0.85 < np.mean([coverage(seed) for seed in range(6)]) < 0.95


def test_draws_agree_with_the_sds_and_estimators_pickle(frame):
    y = frame.pop("y")
    model = rvfl.RVFLRegressor().fit(frame, y)
    mean, sd = model.predict(frame, return_std=True)
    np.testing.assert_allclose(model.sample_y(frame, n_samples=2_000).std(axis=1), sd, rtol=0.1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(frame), mean)
    assert not hasattr(clone(model), "fit_")


def test_a_regressor_never_takes_its_target_for_classes(frame):
    X = frame[["a"]].to_numpy()
    predictions = rvfl.RVFLRegressor().fit(X, 5 * (frame.y > 0)).predict(X)
    assert len(set(predictions)) > 100


def test_weights_are_frequencies_in_a_model_without_features():
    model = rvfl.RVFLRegressor("m ~ Normal(0, 1); observe y ~ Normal(m, 1);")
    model.fit(np.zeros((2, 1)), [1.0, 4.0], sample_weight=[3, 1]).partial_fit(np.zeros((1, 1)), [5.0])
    assert model.predict(np.zeros((1, 1)))[0] == pytest.approx((3 + 4 + 5) / 6)


def test_a_classifier_keeps_its_labels_and_learns_online(frame):
    X, y = frame[["a", "b", "site"]], np.digitize(frame.y, [-0.3, 1.0]) * 5 + 5
    model = rvfl.RVFLClassifier().partial_fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    assert model.classes_.tolist() == [5, 10, 15] and model.score(X, y) > 0.8
    np.testing.assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_a_one_hot_pipeline_gives_sparse_input(frame):
    X = frame[["site"]].assign(side=frame.b > 0)
    sparse, dense = (make_pipeline(OneHotEncoder(sparse_output=kind), rvfl.RVFLRegressor()) for kind in (True, False))
    np.testing.assert_array_equal(sparse.fit(X, frame.y).predict(X), dense.fit(X, frame.y).predict(X))


def test_class_weights_scores_and_intervals_for_a_probability(make_frame):
    frame, new = make_frame(600), make_frame(600, 1)
    (X, y), (X_new, y_new) = ((rows[["a", "b"]], rows.y > 1.7) for rows in (frame, new))
    plain, balanced = (rvfl.RVFLClassifier(class_weight=weights).fit(X, y) for weights in (None, "balanced"))
    assert recall_score(y_new, balanced.predict(X_new)) > recall_score(y_new, plain.predict(X_new)) + 0.2
    chances = plain.predict_proba(X_new)[:, 1]
    assert roc_auc_score(y_new, balanced.predict_proba(X_new)[:, 1]) > roc_auc_score(y_new, chances) - 0.02

    scores = plain.fit_.score(X_new.assign(y=y_new.astype(str)))
    assert scores["auc"] == pytest.approx(roc_auc_score(y_new, chances))
    assert scores["brier"] == pytest.approx(brier_score_loss(y_new, chances))

    ends = plain.predict_proba_interval(X_new)
    assert ends.shape == (600, 2, 2) and np.mean((ends[:, 1, 0] < chances) & (chances < ends[:, 1, 1])) > 0.95
    np.testing.assert_allclose(ends[:, 0], 1 - ends[:, 1, ::-1])
    np.testing.assert_allclose(plain.fit_.predict(X_new, function=True).p_True_upper, ends[:, 1, 1])


def test_effort_and_the_kind_of_weights(frame):
    X, weights = frame[["a", "b"]], np.full(len(frame), 0.01)
    quick = rvfl.RVFLRegressor(effort="quick", weight_kind="sampling").fit(X, frame.y, weights)
    assert quick.score(X, frame.y) > 0.6
    assert (quick.fit_.predict(X, function=True).sd < quick.fit_.predict(X).sd).all()
    for wrong in ({"effort": "most"}, {"weight_kind": "heavy"}):
        with pytest.raises(rvfl.UsageError, match=next(iter(wrong))):
            rvfl.RVFLRegressor(**wrong).fit(X, frame.y)
