"""Turn a photo of a meal into its dish, ingredients, calories and macronutrients."""
