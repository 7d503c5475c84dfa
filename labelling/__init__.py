"""`label`: a local page on which a person labels the images that teach a model most."""
