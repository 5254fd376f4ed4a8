"""Bands, rules and episodes."""
