"""A run's results, shown: each is a pure function of the run's folder."""
