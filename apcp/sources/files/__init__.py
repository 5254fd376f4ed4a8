"""Agencies' files, read as they are: bytes, then a table of text, then stations, readings or forecasts."""
