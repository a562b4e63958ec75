-- Each host's last answer to each of its mine functions. It outlasts the job that asked.
CREATE TABLE mine (
    host        text COLLATE "C" NOT NULL,
    function    text COLLATE "C" NOT NULL,
    time        bigint NOT NULL,
    -- Digests: of the host's address and keys, and of the entry in `mine_functions`.
    whereabouts text NOT NULL,
    definition  text NOT NULL,
    -- Its length in four bytes, then CBOR.
    data        bytea NOT NULL,
    PRIMARY KEY (host, function)
);
CREATE INDEX mine_by_time ON mine (time);
