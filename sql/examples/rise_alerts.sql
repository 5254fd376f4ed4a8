-- The classifier's present calls for one station.
SELECT lead, valid_at, latest_pm25, pm25, chance, rise_called, matters, stale
FROM rise_alerts
WHERE area = 'Beijing' AND station = 'Dongsi' AND mode = 'live'
    AND origin = (SELECT MAX(origin) FROM latest_forecasts WHERE area = 'Beijing')
ORDER BY lead;

-- A day's rises that were called and were large enough to matter.
SELECT origin, station, lead, latest_pm25, pm25, chance
FROM rise_alerts
WHERE area = 'Beijing' AND mode = 'live' AND origin BETWEEN '2016-12-20' AND '2016-12-21' AND rise_called AND matters
ORDER BY origin, station, lead;
