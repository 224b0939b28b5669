"""Setting a fit beside its data: residuals, goodness of fit and plots."""
