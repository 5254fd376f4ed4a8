"""All SQL. Each module declares its tables beside its queries."""
