"""The models. `platewise.training.registry` lists them."""
