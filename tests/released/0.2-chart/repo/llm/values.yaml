tag: v0.22.0
context: 8192
