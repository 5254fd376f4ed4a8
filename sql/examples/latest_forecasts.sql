-- The next 24 hours at one station. Do not show rows that are stale as a current forecast.
SELECT valid_at, pm25, q10, q90, level, p_warning, fallback, stale
FROM latest_forecasts
WHERE area = 'Beijing' AND station = 'Dongsi' AND lead <= 24
ORDER BY lead;

-- The hours of the next four days in which the area's mean is more likely than not to reach the warning level.
SELECT valid_at, local_date, pm25, p_warning
FROM latest_forecasts
WHERE area = 'Beijing' AND station = '(area)' AND p_warning > 0.5
ORDER BY lead;

-- The area's stations, worst first, over the next 12 hours.
SELECT station, AVG(pm25) AS mean, MAX(p_warning) AS highest_chance, MAX(data_age_hours) AS data_age_hours
FROM latest_forecasts
WHERE area = 'Beijing' AND station <> '(area)' AND lead <= 12
GROUP BY station
ORDER BY mean DESC;
