"""GPU Deck: a desktop manager for a lab's GPU workstations."""
