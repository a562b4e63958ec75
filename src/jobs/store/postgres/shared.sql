-- The stage that an API server's job waits before, for the other servers.
CREATE TABLE pauses (
    jid       text PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    stage     bigint NOT NULL,
    stages    bigint NOT NULL,
    hosts     text[] NOT NULL,
    has_ended boolean NOT NULL DEFAULT false,
    mac       bytea
);

-- Each import takes one, and with it a range of event numbers below zero, where no reader of all
-- events looks.
CREATE SEQUENCE imports;
