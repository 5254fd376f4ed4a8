-- One row for each station: its newest usable PM2.5, how old that is, and its recent flags.
CREATE VIEW station_status AS
WITH pm25 AS NOT MATERIALIZED (
    SELECT o.station, o.time, o.local_date, o.pm25, o.flags, COALESCE(o.flags, '') LIKE '%pm25:%' AS flagged
    FROM observations o
    WHERE o.pm25 IS NOT NULL AND NOT o.retracted AND NOT EXISTS (
        SELECT 1 FROM observations later
        WHERE later.station = o.station AND later.time = o.time AND later.version > o.version AND NOT later.retracted
    )
)
SELECT
    s.area, s.id AS station, s.name, s.latitude, s.longitude, s.background,
    CASE
        WHEN newest.time IS NULL THEN 'no data'
        WHEN (julianday(CURRENT_TIMESTAMP) - julianday(newest.time)) * 24 > 3 THEN 'silent'
        WHEN newest.flagged THEN 'flagged'
        ELSE 'ok'
    END AS status,
    usable.time AS latest_time, usable.local_date, usable.pm25 AS latest_pm25,
    ROUND(CAST((julianday(CURRENT_TIMESTAMP) - julianday(usable.time)) * 24 AS NUMERIC), 1) AS data_age_hours,
    newest.flags AS latest_flags,
    (
        SELECT COUNT(flags) FROM (SELECT flags FROM pm25 WHERE station = s.id ORDER BY time DESC LIMIT 168) week
    ) AS flagged_of_last_168
FROM stations s
LEFT JOIN pm25 newest ON newest.station = s.id
    AND newest.time = (SELECT time FROM pm25 WHERE station = s.id ORDER BY time DESC LIMIT 1)
LEFT JOIN pm25 usable ON usable.station = s.id
    AND usable.time = (SELECT time FROM pm25 WHERE station = s.id AND NOT flagged ORDER BY time DESC LIMIT 1);
