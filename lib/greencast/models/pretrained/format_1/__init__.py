"""Read-only code for saved models of format 1. Their coefficients depend on every detail here, so none may change."""
