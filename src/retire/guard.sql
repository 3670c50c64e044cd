-- Checks of dumps

CREATE TYPE fold.dump_check;

CREATE FUNCTION fold_data.dump_check_in(cstring)
RETURNS fold.dump_check
AS 'regclassin' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.dump_check_in(cstring) IS 'internal: read a relation''s name';

CREATE FUNCTION fold_data.dump_check_out(fold.dump_check)
RETURNS cstring
AS 'MODULE_PATHNAME', 'fold_dump_check_out' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION fold_data.dump_check_out(fold.dump_check)
IS 'internal: write a relation''s name, or fail a dump that would lack its retired rows';

CREATE TYPE fold.dump_check (
    INPUT = fold_data.dump_check_in,
    OUTPUT = fold_data.dump_check_out,
    LIKE = regclass
);
COMMENT ON TYPE fold.dump_check IS 'internal: a relation whose dump is to be checked';

