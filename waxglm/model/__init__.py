"""The likelihood: its families and predictors, its maximum, and the statsmodels model."""
