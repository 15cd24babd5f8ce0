"""Hyperparameter search over any function, with successive halving, a trial log and local or Dask workers."""

from greencast.search.engine import Result, minimize
from greencast.search.optimisers import OPTIMISERS
from greencast.search.space import Categorical, Integer, Real
from greencast.search.successive_halving import COST_AWARE_RACING, Racing

__all__ = ["COST_AWARE_RACING", "OPTIMISERS", "Categorical", "Integer", "Racing", "Real", "Result", "minimize"]
