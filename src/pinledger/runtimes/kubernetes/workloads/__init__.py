"""One module for each family of documents that defines pods. Each turns its own into workloads."""
