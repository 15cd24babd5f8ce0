"""The forecast table, and scores over it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

FORECAST_COLUMNS = ["origin", "time", "horizon", "target", "model", "observed", "predicted", "lower", "upper"]
COVERAGE = 0.9  # The nominal coverage of the prediction interval from `lower` to `upper`.
INTERVAL_LEVELS = [0.5, 0.05, 0.95]  # The quantiles that give `predicted`, `lower` and `upper`.


def build_forecast_table(observed: pd.Series, predicted: object, model: str, step: str = "1h") -> pd.DataFrame:
    """Return the forecast table, without intervals, of values `predicted` one `step` before each time in `observed`.

    `observed` is named after its target. A step of "0h" marks a same-time estimate, with horizon 0.
    """
    lead = pd.Timedelta(step)
    columns = {
        "origin": observed.index - lead,
        "time": observed.index,
        "horizon": int(lead > pd.Timedelta(0)),
        "target": observed.name,
        "model": model,
        "observed": observed.to_numpy(float),
        "predicted": np.asarray(predicted, float).ravel(),
    }
    return pd.DataFrame(columns).reindex(columns=FORECAST_COLUMNS)


def add_error_columns(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return the observed rows, with `absolute` and `squared` error, `covered` and `interval_score` added.

    The interval score is the width plus 2 / (1 − COVERAGE) times the observation's distance from the interval.
    """
    rows = forecasts[forecasts["observed"].notna()]
    if rows["predicted"].isna().any():
        models = ", ".join(rows.loc[rows["predicted"].isna(), "model"].unique())
        raise ValueError(f"Column 'predicted' has NaN in observed rows of: {models}.")
    error = rows["predicted"] - rows["observed"]
    excess = (rows["lower"] - rows["observed"]).clip(lower=0) + (rows["observed"] - rows["upper"]).clip(lower=0)
    return rows.assign(
        absolute=error.abs(),
        squared=error**2,
        covered=(excess == 0).astype(float).where(excess.notna()),
        interval_score=rows["upper"] - rows["lower"] + 2 / (1 - COVERAGE) * excess,
    )


def compute_scores(forecasts: pd.DataFrame, by: str | Sequence[str] = ("target", "model")) -> pd.DataFrame:
    """Return MAE, MAPE, MSE, RMSE and R2 per value of the columns `by`, and any interval's coverage and score.

    Errors are in the target's unit. MAPE is a fraction, and leaves out observations of zero.
    """
    rows = add_error_columns(forecasts)
    rows["relative"] = rows["absolute"] / rows["observed"].abs().replace(0, np.nan)
    groups = rows.groupby([by] if isinstance(by, str) else list(by), sort=False, observed=True)
    mse = groups["squared"].mean()
    table = pd.DataFrame(
        {
            "MAE": groups["absolute"].mean(),
            "MAPE": groups["relative"].mean(),
            "MSE": mse,
            "RMSE": np.sqrt(mse),
            "R2": 1 - mse / groups["observed"].var(ddof=0),
        }
    )
    if rows["covered"].notna().any():
        table["coverage"], table["interval_score"] = groups["covered"].mean(), groups["interval_score"].mean()
    return table
