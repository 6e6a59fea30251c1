"""What the methods find in a run, as records with no sentences in them."""
