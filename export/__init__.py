"""From a checkpoint, through ONNX, to a repository that a server loads."""
