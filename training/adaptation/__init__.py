"""`--adapt`: what a second lab's training takes over from the first lab's model."""
