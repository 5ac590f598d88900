"""The networks, written once in PyTorch, and their export to a graph."""
