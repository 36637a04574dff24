"""Dynamic point blanking: which small cells to mute, so that the cell edge gains."""
