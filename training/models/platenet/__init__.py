"""PlateNet: grams by ingredient, the dish and the foods on the plate, from one pass of SigLIP."""
