"""A1-P v2: the policy types, their enforcement and their routes."""
