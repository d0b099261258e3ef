-- The lock lasts until the migrations that follow are committed. Its number spells "moorage".
SELECT pg_advisory_xact_lock(x'6d6f6f72616765'::bigint);

DO $$ BEGIN
    -- IF NOT EXISTS would demand the right to create a schema even where an operator has made it.
    IF to_regnamespace('moorage') IS NULL THEN
        CREATE SCHEMA moorage;
    END IF;
END $$;

-- Every release reads this table to learn whether it may use the others, so it never changes.
CREATE TABLE IF NOT EXISTS bookmark (
    schema_version integer NOT NULL,
    incarnation text NOT NULL,
    -- Of the last commit that the other tables include.
    position bigint NOT NULL,
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row)
);
