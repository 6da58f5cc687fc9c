"""The TOML files and the SQLite database in the home folder."""
