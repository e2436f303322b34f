"""
Ordinal regression without faces
================================

``OrdinalCLM`` on an ordinary table, with standard errors.
"""

# %%
# In this simulated trial, 80 patients each rate their pain five times, from 0 to 3. A higher
# dose lowers the pain, surgery raises it, and each patient has a level of their own.

import numpy as np
import pandas as pd
from matplotlib import pyplot

from sklearn_aam import OrdinalCLM
from sklearn_aam.model_selection import evaluate

rng = np.random.default_rng(0)
patient = np.repeat(np.arange(80), 5)
X = pd.DataFrame({"dose": rng.uniform(0, 4, 400), "surgery": (patient % 2).astype(float)})
latent = X @ [-0.8, 0.6] + rng.normal(0, 0.7, 80)[patient] + rng.logistic(size=400)
y = pd.Series(np.digitize(latent, [-2.5, -1, 0.5]), name="pain")

# %%
# ``alpha=0`` is maximum likelihood. One patient's ratings are not independent, so ``groups`` makes
# the patient the unit of the standard errors.

model = OrdinalCLM(alpha=0).fit(X, y)
print(model.summary(X, y, groups=patient).round(3).to_string())

# %%
# The model assumes that an effect is the same at every threshold. A small p-value speaks against
# that.

print(model.test_proportional_odds(X, y, groups=patient).round(3).to_string())

# %%
# How well does it predict patients that it has not seen?

report = evaluate(model, X, y, groups=patient)
print(report.summary.loc[["mae", "kappa"]].round(2).to_string())

# %%

grid = pd.DataFrame({"dose": np.linspace(0, 4, 50), "surgery": 1.0})
figure, ax = pyplot.subplots(figsize=(6, 3.5), layout="constrained")
colors = pyplot.get_cmap("Oranges")(np.linspace(0.15, 0.9, 4))
ax.stackplot(grid["dose"], model.predict_proba(grid).T, labels=model.classes_, colors=colors)
ax.set(xlabel="Dose", ylabel="Probability, after surgery", xlim=(0, 4), ylim=(0, 1))
ax.legend(title="Pain", loc="lower right", reverse=True)
pyplot.show()
