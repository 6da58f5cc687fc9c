"""The Profiles page: edit, check and launch."""
