-- How the last attempt to reach each target ended, whether it was an alert or a test.
CREATE TABLE target_attempts (
    target TEXT NOT NULL PRIMARY KEY,
    tried_at INTEGER,
    error TEXT
);

INSERT INTO target_attempts
SELECT target, coalesce(sent_at, first_tried_at), error FROM (
    SELECT *, max(alert) FROM deliveries WHERE attempts AND state != 'superseded' GROUP BY target
);

-- Open ends were stored as seven days, so each incident is read once more. That alone is no news.
UPDATE alert_subjects SET fingerprint = 'outdated' WHERE topic = 'incident' AND NOT is_gone;

-- These targets' receivers check the one signature whose key is the secret's own bytes.
UPDATE alert_targets SET body = CAST(json_set(CAST(body AS TEXT), '$.has_raw_secret', json('true')) AS BLOB);
