"""What the window and the commands both use. Only this layer owns threads."""
