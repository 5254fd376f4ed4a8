-- Daily means at one station, for days with at least 18 usable hours.
SELECT local_date, AVG(pm25) AS pm25, COUNT(pm25) AS hours
FROM hourly_observations
WHERE station = 'Dongsi' AND time BETWEEN '2016-11-30' AND '2017-01-02'
    AND local_date BETWEEN '2016-12-01' AND '2016-12-31'
GROUP BY local_date
HAVING COUNT(pm25) >= 18
ORDER BY local_date;

-- What was flagged, with the raw value.
SELECT station, time, raw_pm25, flags
FROM hourly_observations
WHERE area = 'Beijing' AND time BETWEEN '2016-12-01' AND '2017-01-01' AND flags IS NOT NULL
ORDER BY time;
