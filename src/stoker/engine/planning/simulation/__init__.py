"""Acts the graph of changes out on a copy of the tree, and words the result as a plan."""
