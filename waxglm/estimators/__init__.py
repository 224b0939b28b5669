"""The three estimators: `glm`, `loglinear` and `mle`."""
