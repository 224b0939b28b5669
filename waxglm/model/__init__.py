"""A model of some data, the routes by which it is fitted, the record of the fit, and draws."""
