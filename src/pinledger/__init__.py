"""A declarative test suite for the memory knobs of model-server deployments."""
