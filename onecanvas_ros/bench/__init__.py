"""The cases of `onecanvas bench`."""
