"""What the notebooks and `make` share: the run directory, the results page, and notebook execution."""
