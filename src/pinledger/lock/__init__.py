"""The work of `pinledger lock`: reading configs and headers, and writing the lock file."""
