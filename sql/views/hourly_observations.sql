-- Each station's hours as they stand now. A flagged value is NULL, and `flags` says why.
CREATE VIEW hourly_observations AS
SELECT
    s.area, o.station, o.time, o.local_date,
    CASE WHEN o.flags LIKE '%pm25:%' THEN NULL ELSE o.pm25 END AS pm25,
    CASE WHEN o.flags LIKE '%pm10:%' THEN NULL ELSE o.pm10 END AS pm10,
    CASE WHEN o.flags LIKE '%no2:%' THEN NULL ELSE o.no2 END AS no2,
    CASE WHEN o.flags LIKE '%so2:%' THEN NULL ELSE o.so2 END AS so2,
    CASE WHEN o.flags LIKE '%co:%' THEN NULL ELSE o.co END AS co,
    CASE WHEN o.flags LIKE '%o3:%' THEN NULL ELSE o.o3 END AS o3,
    CASE WHEN o.flags LIKE '%temperature:%' THEN NULL ELSE o.temperature END AS temperature,
    CASE WHEN o.flags LIKE '%pressure:%' THEN NULL ELSE o.pressure END AS pressure,
    CASE WHEN o.flags LIKE '%humidity:%' THEN NULL ELSE o.humidity END AS humidity,
    CASE WHEN o.flags LIKE '%wind_direction:%' THEN NULL ELSE o.wind_direction END AS wind_direction,
    CASE WHEN o.flags LIKE '%wind_speed:%' THEN NULL ELSE o.wind_speed END AS wind_speed,
    CASE WHEN o.flags LIKE '%precipitation:%' THEN NULL ELSE o.precipitation END AS precipitation,
    o.pm25 AS raw_pm25, o.flags, o.available_at, o.import_id
FROM stations s
JOIN observations o ON o.station = s.id
WHERE NOT o.retracted AND NOT EXISTS (
    SELECT 1 FROM observations later
    WHERE later.station = o.station AND later.time = o.time AND later.version > o.version AND NOT later.retracted
);
