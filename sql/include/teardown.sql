\set ECHO none
SET client_min_messages = warning;
DROP SCHEMA test CASCADE;
DO $$
BEGIN
    IF EXISTS (TABLE internals) THEN
        RAISE WARNING 'WRONG: left behind: %', ARRAY(SELECT name FROM internals);
    END IF;
END $$;
DROP SCHEMA helpers CASCADE;
RESET client_min_messages;
\set ECHO all
