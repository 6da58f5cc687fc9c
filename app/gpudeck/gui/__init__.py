"""The window: one sub-package for each page, and one bridge to the services."""
