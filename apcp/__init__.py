"""PM2.5 forecasts and early warnings for cities."""
