-- How the forecast for one hour changed as it came nearer. Its origins lie in the 96 hours before it.
SELECT origin, lead, pm25, q10, q90, model_id
FROM forecast_history
WHERE area = 'Beijing' AND station = 'Dongsi' AND mode = 'live'
    AND origin BETWEEN '2016-12-16 12:00:00' AND '2016-12-20 12:00:00' AND valid_at = '2016-12-20 12:00:00'
ORDER BY origin;

-- A week of forecasts for 24 hours ahead, beside what was measured.
SELECT f.valid_at, f.pm25 AS forecast, f.q10, f.q90, o.pm25 AS measured
FROM forecast_history f
LEFT JOIN hourly_observations o ON o.station = f.station AND o.time = f.valid_at
    AND o.time BETWEEN '2016-12-16' AND '2016-12-23'
WHERE f.area = 'Beijing' AND f.station = 'Dongsi' AND f.mode = 'live' AND f.lead = 24
    AND f.origin BETWEEN '2016-12-15' AND '2016-12-22'
ORDER BY f.origin;
