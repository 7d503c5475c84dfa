"""From slides to their tiles."""
