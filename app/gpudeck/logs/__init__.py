"""From a job's output to its figures. Pure."""
