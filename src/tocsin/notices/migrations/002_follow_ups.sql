ALTER TABLE notices ADD COLUMN is_follow_up INTEGER NOT NULL DEFAULT 0;
CREATE INDEX notices_following ON notices (incident) WHERE is_follow_up;

-- A hash of every text that a document has had, or that was pasted to revise it.
CREATE TABLE notice_versions (
    digest BLOB NOT NULL,
    document INTEGER NOT NULL REFERENCES notice_documents,
    published_epoch_s INTEGER NOT NULL,
    PRIMARY KEY (digest, document, published_epoch_s)
) WITHOUT ROWID;

-- Where the notices of a merged incident went.
CREATE TABLE incident_redirects (old TEXT PRIMARY KEY, new TEXT NOT NULL);

-- Format 1 gave every open end seven days. These notices are open now, and upgrade.py
-- takes each off this list when it has read whether its text says so or only omits the end.
CREATE TABLE notices_to_upgrade AS
SELECT id, city FROM notices WHERE EXISTS (
    SELECT 1 FROM json_each(CAST(body AS TEXT), '$.periods') WHERE json_extract(value, '$.open_ended')
);
UPDATE notices SET end_epoch_s = strftime('%s', '9000-01-01') WHERE id IN (SELECT id FROM notices_to_upgrade);
UPDATE incident_boxes SET last_day = strftime('%s', '9000-01-01') / 86400 WHERE key IN (
    SELECT key FROM incidents WHERE EXISTS (
        SELECT 1 FROM json_each(CAST(body AS TEXT), '$.periods') WHERE json_extract(value, '$.open_ended')
    )
);
