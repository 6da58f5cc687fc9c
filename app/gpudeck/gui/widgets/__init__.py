"""Widgets that more than one page uses. All of them show text as text, never as HTML."""
