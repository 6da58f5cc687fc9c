"""Files that ship with GPU Deck: icons, starter profiles and example scripts."""
