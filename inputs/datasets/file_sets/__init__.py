"""Where files and images are not one to one: channels, planes, scenes and levels."""
