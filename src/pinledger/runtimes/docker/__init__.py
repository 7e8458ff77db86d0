"""`docker run`, and the parts of Docker's grammar that Compose and quadlets share."""
