-- The last 30 days of live forecasts against what was then measured, and against persistence on the same hours.
CREATE VIEW forecast_skill AS
SELECT
    area, station, lead, period_start, period_end, cases, fallback_cases,
    bias, mae, rmse, skill, coverage, pod, far, csi, brier, rise_brier,
    persistence_bias, persistence_mae, persistence_rmse,
    persistence_pod, persistence_far, persistence_csi, persistence_brier,
    daily_skill, fairmode_mqi, fairmode_mqi_90
FROM skill_scores;
