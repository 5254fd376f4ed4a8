"""Real servers and other parts that many tests share."""
