"""Teaching one small network what an ensemble knows, and packing it for other programs."""
