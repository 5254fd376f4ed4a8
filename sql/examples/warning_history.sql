-- The course of a week's warnings.
SELECT mode, changed_at, kind, level, level_name, onset, expected_end, chance, basis
FROM warning_history
WHERE area = 'Beijing' AND local_date BETWEEN '2016-12-15' AND '2016-12-22'
ORDER BY mode, changed_at;

-- Each episode's worst level. It has no end while it lasts.
SELECT area, mode, episode_start, MAX(level) AS worst_level, MAX(CASE WHEN level = 0 THEN changed_at END) AS ended_at
FROM warning_history
GROUP BY area, mode, episode_start
ORDER BY episode_start;

-- What forecasters decided, beside what the model said.
SELECT area, changed_at, forecaster, kind, level, model_level, reason, expires_at
FROM warning_history
WHERE forecaster IS NOT NULL
ORDER BY changed_at DESC;
