-- The present outlook for the area's mean: the three days after today.
SELECT local_date, pm25, q10, q90, level, p_warning, fallback, stale
FROM daily_outlook
WHERE area = 'Beijing' AND station = '(area)' AND mode = 'live' AND days_ahead > 0
    AND origin = (SELECT MAX(origin) FROM latest_forecasts WHERE area = 'Beijing')
ORDER BY local_date;

-- Everything that was said about one day at one station.
SELECT origin, days_ahead, pm25, level, p_warning
FROM daily_outlook
WHERE area = 'Beijing' AND station = 'Dongsi' AND mode = 'live' AND local_date = '2016-12-20'
    AND origin BETWEEN '2016-12-16' AND '2016-12-22'
ORDER BY origin;
