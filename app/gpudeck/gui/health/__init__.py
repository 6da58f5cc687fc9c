"""The Health page: every finding, worst first."""
