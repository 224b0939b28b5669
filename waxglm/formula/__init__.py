"""A formula and the columns that it reads in; predictors out."""
