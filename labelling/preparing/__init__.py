"""From images to the vectors that are learnt from, while the person already works."""
