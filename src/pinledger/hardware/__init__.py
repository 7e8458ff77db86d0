"""The catalogue of cards, and the names and node labels that lead to them."""
