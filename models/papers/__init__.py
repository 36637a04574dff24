"""The two papers' own models, as published: each is tied to one size of network."""
