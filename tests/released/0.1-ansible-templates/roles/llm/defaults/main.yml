embedder: org/e
