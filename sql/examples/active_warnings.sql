-- Where do warnings stand, worst first, and how old is the data behind them?
SELECT area, level, level_name, onset, expected_end, chance, latest_pm25, data_age_hours, stale
FROM active_warnings
ORDER BY level DESC, area;
