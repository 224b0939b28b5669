"""Setting a fit beside its data: observed link rates, and plots."""
