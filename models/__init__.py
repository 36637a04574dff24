"""Networks, searches, guards, baselines and the shipped weights."""
