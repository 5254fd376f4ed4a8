"""Live services. Each has one module, which says what to ask for and how to read the reply."""
