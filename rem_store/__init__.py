"""The radio environment map: the decision log, the map of path loss and the model registry."""
