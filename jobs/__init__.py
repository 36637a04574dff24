"""Offline work: sweep, train, evaluate, reproduce, import."""
