"""A model's shape and size, with no engine in it, and the lock file that records them."""
