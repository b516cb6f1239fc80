"""A lab on AWS from plan to deletion."""
