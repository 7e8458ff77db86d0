"""Users' JSON Schemas: they type a source's keys, and validate its values."""
