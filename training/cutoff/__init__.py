"""A threshold that gives the sensitivity or the specificity which the user asks for."""
