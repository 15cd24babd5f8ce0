"""The LightGBM paper's two models that are sums of Gaussian kernels."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from greencast.models.tabular import Arrays, TabularModel


@dataclass(kw_only=True, eq=False)
class KernelMachine(TabularModel):
    """Predicts from the arrays `centres`, `gamma`, `weights` and `intercept`."""

    def predict_rows(self, x: np.ndarray, arrays: Arrays) -> np.ndarray:
        chunks = np.split(x, range(1_000, len(x), 1_000))
        outputs = [compute_kernels(chunk, arrays["centres"], arrays["gamma"]) @ arrays["weights"] for chunk in chunks]
        return np.concatenate(outputs) + arrays["intercept"]


@dataclass(kw_only=True, eq=False)
class SvmModel(KernelMachine):
    """Support vector regression. The hyperparameters are those of scikit-learn's SVR, on standardised values."""

    name: ClassVar[str] = "svm"

    max_rows: int = 5_000  # Training time grows with its square.
    C: float = 1.0
    gamma: float = 0.01
    epsilon: float = 0.08

    def fit_rows(self, x: np.ndarray, y: np.ndarray) -> Arrays:
        from sklearn.svm import SVR

        # The default cache of 200 MB is no faster.
        fitted = SVR(C=self.C, gamma=self.gamma, epsilon=self.epsilon, cache_size=64).fit(x, y)
        arrays = {"centres": fitted.support_vectors_, "weights": fitted.dual_coef_[0], "intercept": fitted.intercept_}
        return arrays | {"gamma": np.array(self.gamma)}


@dataclass(kw_only=True, eq=False)
class RbfNetwork(KernelMachine):
    """Gaussian units exp(−‖x − c‖² / (`width`² × features)) on `centres` k-means centres.

    The read-out is a ridge regression with the penalty `alpha`.
    """

    name: ClassVar[str] = "rbf"

    centres: int = 60
    width: float = 2.0
    alpha: float = 1e-4

    def fit_rows(self, x: np.ndarray, y: np.ndarray) -> Arrays:
        from sklearn.cluster import KMeans
        from sklearn.linear_model import Ridge

        centres = KMeans(min(self.centres, len(x)), n_init=1, random_state=self.seed).fit(x).cluster_centers_
        gamma = np.array(1 / (self.width**2 * x.shape[1]))
        fitted = Ridge(self.alpha).fit(compute_kernels(x, centres, gamma), y)
        return {"centres": centres, "gamma": gamma, "weights": fitted.coef_, "intercept": np.array(fitted.intercept_)}


def compute_kernels(x: np.ndarray, centres: np.ndarray, gamma: np.ndarray) -> np.ndarray:
    """Return exp(−gamma ‖x − centre‖²), (rows, centres)."""
    return np.exp(-gamma * ((x**2).sum(axis=1)[:, None] - 2 * x @ centres.T + (centres**2).sum(axis=1)))
