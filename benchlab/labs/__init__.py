"""The labs: each gives a server host and a client host behind one seam."""
