"""Training the model behind `ground related`, and scoring it on databases that it never saw."""
