"""The ensemble: its members, their weights, and calibration."""
