"""Host lists in other programs' formats, read and written."""
