"""RDINet: nutrition from a photo, its depth map and its list of ingredients."""
