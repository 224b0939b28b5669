"""The estimators `glm`, `loglinear` and `mle`, and fitting many networks with one."""
