"""Host lists in the formats that other tools keep them in: reading, merging and writing. Pure."""
