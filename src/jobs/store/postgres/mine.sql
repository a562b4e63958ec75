-- Each host's last answer to each of its mine functions. It outlasts the job that asked.
CREATE TABLE mine (
    host        text COLLATE "C" NOT NULL,
    function    text COLLATE "C" NOT NULL,
    -- Digests: of the host's address and keys, and of the entry in `mine_functions`.
    whereabouts text NOT NULL,
    definition  text NOT NULL,
    time        bigint NOT NULL,
    -- Its length in four bytes, then CBOR.
    data        bytea NOT NULL,
    mac         bytea,
    PRIMARY KEY (host, function)
);
CREATE INDEX mine_by_time ON mine (time);
