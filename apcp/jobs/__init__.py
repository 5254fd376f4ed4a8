"""What the commands, the DAGs and a replay all call."""
