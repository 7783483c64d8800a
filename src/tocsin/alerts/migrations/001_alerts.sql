-- Each `body` is the JSON of a struct. The other columns repeat what queries need.

CREATE TABLE zones (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL UNIQUE, -- case folded
    feed_key TEXT NOT NULL UNIQUE, -- its SHA-256, so that the time of a look-up says nothing
    body BLOB NOT NULL,
    outline BLOB NOT NULL -- WKB
);

CREATE TABLE alert_targets (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL UNIQUE, -- case folded
    body BLOB NOT NULL
);

-- Current and recent incidents, hotspots and severe events, as last seen.
CREATE TABLE alert_subjects (
    key TEXT NOT NULL PRIMARY KEY,
    topic TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    until INTEGER NOT NULL,
    is_gone INTEGER NOT NULL,
    west REAL, south REAL, east REAL, north REAL,
    body BLOB NOT NULL
);
CREATE INDEX alert_subjects_current ON alert_subjects (topic, until, is_gone, fingerprint, key);

CREATE TABLE alert_subject_parts (
    part TEXT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (subject, part)
) WITHOUT ROWID;
CREATE INDEX alert_subjects_by_part ON alert_subject_parts (part);

-- What each zone was last told of a subject.
CREATE TABLE zone_views (
    subject TEXT NOT NULL,
    zone TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (subject, zone)
);
CREATE INDEX zone_views_by_zone ON zone_views (zone);

CREATE TABLE alerts (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    subject TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX alerts_by_subject ON alerts (subject);

CREATE TABLE zone_news (
    zone TEXT NOT NULL,
    alert INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (zone, alert)
);
CREATE INDEX zone_news_by_alert ON zone_news (alert);

-- The outbox.
CREATE TABLE deliveries (
    alert INTEGER NOT NULL,
    target TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('pending', 'held', 'sent', 'failed', 'superseded')),
    due_at INTEGER, -- null once it is settled
    attempts INTEGER NOT NULL DEFAULT 0,
    first_tried_at INTEGER,
    sent_at INTEGER,
    error TEXT,
    is_forced INTEGER NOT NULL DEFAULT 0, -- a person asked, so it waits for nothing
    body BLOB NOT NULL, -- the news of this target's zones
    PRIMARY KEY (alert, target)
);
CREATE INDEX deliveries_due ON deliveries (target, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deliveries_sent ON deliveries (target, sent_at);

CREATE TABLE source_outages (
    name TEXT NOT NULL PRIMARY KEY,
    since INTEGER NOT NULL,
    is_told INTEGER NOT NULL
);

-- `zones` counts their edits, and `changes` is the last of the monitor's that was looked at.
CREATE TABLE alert_counters (name TEXT NOT NULL PRIMARY KEY, value INTEGER NOT NULL);
