"""One module a format, all from one Report."""
