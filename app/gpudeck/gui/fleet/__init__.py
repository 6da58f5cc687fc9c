"""The Fleet page: every host and GPU, live."""
