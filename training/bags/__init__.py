"""Training from one label for each group of tiles: multiple-instance learning."""
