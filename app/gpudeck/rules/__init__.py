"""Pure knowledge of outside systems."""
