"""The parts that measure the lab itself: how sharp its answers are, and how often right."""
