"""The records of a run: its plan, its manifest, its trials, and the metrics of a trial."""
