-- One station's recent forecasts against persistence. Skill above 0 is better than it; coverage should be near 0.8.
SELECT lead, cases, rmse, persistence_rmse, skill, coverage, csi, persistence_csi
FROM forecast_skill
WHERE area = 'Beijing' AND station = 'Dongsi'
ORDER BY lead;

-- FAIRMODE's objective for the network, one to three days ahead. Up to 1 passes.
SELECT lead / 24 AS days_ahead, fairmode_mqi_90, daily_skill
FROM forecast_skill
WHERE area = 'Beijing' AND station = '(area)' AND lead IN (24, 48, 72)
ORDER BY lead;
