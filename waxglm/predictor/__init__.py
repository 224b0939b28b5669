"""The linear predictor as a sum of terms: the formula's columns, a decay curve, effects."""
