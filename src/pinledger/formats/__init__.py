"""One module a file format: text in, located values out."""
