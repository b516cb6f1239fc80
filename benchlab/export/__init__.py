"""A measured configuration, written for use elsewhere. One module for each format."""
