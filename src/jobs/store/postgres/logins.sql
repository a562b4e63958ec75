-- The API's logins. `digest` is that of the token, and `proof` binds the row to the token and to the
-- user's line in the password file.
CREATE TABLE logins (
    digest text PRIMARY KEY,
    name   text NOT NULL,
    start  bigint NOT NULL,
    expiry bigint NOT NULL,
    proof  bytea NOT NULL
);
