"""The secret keys, their rotation, and the tokens that they sign."""
