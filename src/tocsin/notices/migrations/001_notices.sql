-- Each `body` is the JSON of a struct. The other columns repeat what queries need.

CREATE TABLE notice_documents (
    key INTEGER PRIMARY KEY,
    city TEXT NOT NULL,
    source TEXT NOT NULL,
    id TEXT NOT NULL,
    body BLOB NOT NULL,
    version INTEGER NOT NULL DEFAULT 0,
    -- When it is next to be read, and why: new, revised or again. NULL once it has been.
    due_at INTEGER,
    why TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    UNIQUE (city, source, id)
);
CREATE INDEX notice_documents_due ON notice_documents (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE notices (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    version INTEGER NOT NULL,
    document INTEGER NOT NULL REFERENCES notice_documents,
    city TEXT NOT NULL,
    incident TEXT,
    is_through INTEGER NOT NULL,
    is_doubtful INTEGER NOT NULL,
    -- A digest of the places that it names, if its shapes are good enough to lend.
    lends BLOB,
    start_epoch_s INTEGER NOT NULL,
    end_epoch_s INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX notices_by_city ON notices (city);
CREATE INDEX notices_by_document ON notices (document);
CREATE INDEX notices_by_incident ON notices (incident) WHERE incident IS NOT NULL;
CREATE INDEX notices_unfinished ON notices (key) WHERE NOT is_through;
CREATE INDEX notices_doubtful ON notices (city) WHERE is_doubtful;
CREATE INDEX notices_lending ON notices (lends, end_epoch_s) WHERE lends IS NOT NULL;

CREATE TABLE incidents (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    city TEXT NOT NULL,
    city_wide INTEGER NOT NULL,
    body BLOB NOT NULL
);

-- Degrees, and days since the epoch. A city-wide incident has the whole globe.
CREATE VIRTUAL TABLE incident_boxes USING rtree (key, west, east, south, north, first_day, last_day);
