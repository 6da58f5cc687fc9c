"""The Jobs page: runs, their curves and their logs."""
