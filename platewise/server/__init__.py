"""Starting, watching and steering a real Triton."""
