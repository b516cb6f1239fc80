"""The parts of a run's report. Each gives nothing if the run has no data for it."""
