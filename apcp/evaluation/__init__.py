"""Metrics, backtests and the papers' experiments."""
