"""Tools for drawing any game, and for turning a drawing into a window, a PNG or a GIF."""
