"""Fitted forecasts of real data, beside statsmodels' and the seasonal naive forecast.

Each forecaster sees the same eight weeks of half-hourly taxi rides, and predicts the week after.
That is done for each of the last 16 whole weeks, Monday to Sunday. They are held out: work on the
fitting with the weeks before them. Run with -s to see the figures of docs/forecasts.md.
"""

import numpy as np
import pandas as pd
import pytest
from forecasting import forecast
from statsmodels.tsa.holtwinters import ExponentialSmoothing

WEEK = 336
TRAINING_WEEKS = 8
ORIGINS = pd.date_range("2014-10-06", "2015-01-19", freq="7D")


def forecasts_of(db, history):
    """Each with its defaults, but for the season."""
    reference = ExponentialSmoothing(history, seasonal="add", seasonal_periods=WEEK).fit()
    return {
        "seasonal naive": history[-WEEK:],
        "statsmodels": reference.forecast(WEEK),
        **{
            method: forecast(db, history, WEEK, method, WEEK).value
            for method in ("holt_winters", "arima", "auto")
        },
    }


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
def test_taxi_rides_are_forecast_about_as_well_as_by_statsmodels(db, test_data):
    rides = pd.read_csv(test_data / "nab/nyc_taxi.csv", index_col=0, parse_dates=True)["value"]
    errors = []
    for origin in ORIGINS:
        start = rides.index.get_loc(origin)
        history = rides.to_numpy(float)[start - TRAINING_WEEKS * WEEK : start]
        actual = rides.iloc[start : start + WEEK]
        errors.append(pd.DataFrame(forecasts_of(db, history), actual.index).sub(actual, axis=0))

    errors = pd.concat(errors)
    assert errors.shape == (16 * WEEK, 5)
    scores = pd.DataFrame({"mae": errors.abs().mean(), "rmse": np.sqrt((errors**2).mean())})
    print(f"\n{scores.round()}")
    ours = scores.loc[["holt_winters", "arima", "auto"]]
    assert (ours <= 1.1 * scores.loc["statsmodels"]).all(axis=None), scores
