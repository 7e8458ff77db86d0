"""Shell scripts that start servers."""
