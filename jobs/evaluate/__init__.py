"""Models, baselines and the optimum, compared on the same held-out drops."""
