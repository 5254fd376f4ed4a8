"""What a forecast may know at its origin, as numbers."""
