"""Readers for measurement logs and cell lists, as people really save them."""
