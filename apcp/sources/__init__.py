"""Feeds and files in, one tidy table out, with quality flags."""
