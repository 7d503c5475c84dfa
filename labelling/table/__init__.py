"""The table that labels are written to."""
