"""Remora: an xApp-style RAN controller. This level holds the wire contract, the radio equations and the client."""
