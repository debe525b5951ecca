"""From a data frame to a model of your own. It needs `pip install 'crates/rvfl-py[arviz]'`."""

from pathlib import Path

import arviz
import pandas as pd
import rvfl
from sklearn.model_selection import cross_val_score

DATA = Path(__file__).parents[1] / "data"
kiln, new = pd.read_csv(DATA / "kiln.csv"), pd.read_csv(DATA / "kiln-new.csv")
X, y = kiln.drop(columns="strength"), kiln["strength"]

# An estimator takes labels and missing values as they are, and picks its own likelihood.
regressor = rvfl.RVFLRegressor().fit(X, y)
print(regressor.predict_interval(new[X.columns], level=0.9)[:3])
errors = cross_val_score(rvfl.RVFLRegressor(), X, y, cv=3, scoring="neg_median_absolute_error")
print(f"median error on held-out rows: {-errors.mean():.2f}")

# A model of your own names what you want to know: here, how much stronger one clay is than another.
model = rvfl.Model("""
    data clay;
    let h = rvfl(x);
    spread ~ HalfNormal(2);
    sigma ~ HalfNormal(1);
    beta[h] ~ Normal(0, spread);
    by_clay[clay] ~ Normal(0, 1);
    observe standardize(y) ~ StudentT(3, dot(h, beta) + by_clay[clay], sigma);
""")
fit = model.fit(kiln, target="strength")
print(f"trustworthy: {fit.trustworthy}")
print(fit.effects(kiln, of="clay"))

# Each column is one joint draw, so a total over rows gets its true width.
print(fit.simulate(new, count=1000).sum().quantile([0.05, 0.5, 0.95]))

# ArviZ takes it from here.
posterior = fit.to_arviz()
print(arviz.summary(posterior, var_names=["sigma", "by_clay"]))
print(f"elpd: {fit.leave_one_out()['elpd']:.1f}")
