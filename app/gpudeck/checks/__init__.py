"""From facts to findings. Pure, with one module for each concern."""
