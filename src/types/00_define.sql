
-- What every state type and its aggregates are declared with

CREATE FUNCTION fold_data.type_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'fold_type_combine' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.type_combine IS 'combine function of the aggregates in schema fold';

CREATE FUNCTION fold_data.type_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'fold_type_serialize' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.type_serialize IS
    'serialization function of the aggregates in schema fold';

CREATE FUNCTION fold_data.type_deserialize(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'fold_type_deserialize' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.type_deserialize IS
    'deserialization function of the aggregates in schema fold';

-- A symbol that does not begin with fold_ is one of the server's own.
CREATE PROCEDURE fold_data.define_function(
    signature text, result text, symbol text, description text, is_strict boolean DEFAULT true)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('CREATE FUNCTION %s RETURNS %s AS %s IMMUTABLE PARALLEL SAFE %s',
        signature, result,
        format(CASE WHEN starts_with(symbol, 'fold_') THEN '''MODULE_PATHNAME'', %L LANGUAGE C'
                    ELSE '%L LANGUAGE internal' END, symbol),
        CASE WHEN is_strict THEN 'STRICT' END);
    EXECUTE format('COMMENT ON FUNCTION %s IS %L', signature, description);
END
$$;
COMMENT ON PROCEDURE fold_data.define_function IS
    'declare an immutable C function; for the extension''s scripts';

-- One overload of the TypeAggregate of that name. space is a typical state's size in memory.
CREATE PROCEDURE fold_data.define_aggregate(
    name text, arguments text, result text, description text, space integer DEFAULT 256)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    suffix text;
    purpose text;
BEGIN
    FOR suffix, purpose IN VALUES ('step', 'transition'), ('enter', 'moving transition'),
                                  ('leave', 'inverse transition'), ('final', 'final')
    LOOP
        CALL fold_data.define_function(
            format('fold_data.%s_%s(internal, %s)', name, suffix, arguments),
            CASE suffix WHEN 'final' THEN result ELSE 'internal' END, 'fold_type_' || suffix,
            format('%s function of fold.%s', purpose, name), is_strict => false);
    END LOOP;

    EXECUTE format($sql$
        CREATE AGGREGATE fold.%1$s(%2$s) (
            STYPE = internal, SSPACE = %3$s, SFUNC = fold_data.%1$s_step,
            FINALFUNC = fold_data.%1$s_final, FINALFUNC_EXTRA,
            MSTYPE = internal, MSFUNC = fold_data.%1$s_enter, MINVFUNC = fold_data.%1$s_leave,
            MFINALFUNC = fold_data.%1$s_final, MFINALFUNC_EXTRA,
            COMBINEFUNC = fold_data.type_combine, SERIALFUNC = fold_data.type_serialize,
            DESERIALFUNC = fold_data.type_deserialize, PARALLEL = SAFE);
        COMMENT ON AGGREGATE fold.%1$s(%2$s) IS %4$L
    $sql$, name, arguments, space, description);
END
$$;
COMMENT ON PROCEDURE fold_data.define_aggregate IS
    'declare an aggregate with its support functions; for the extension''s scripts';

-- A state has one encoding, so states compare as their bytes do. The operators go in pg_catalog,
-- where every search_path finds them.
CREATE PROCEDURE fold_data.define_comparisons(name text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    op record;
BEGIN
    FOR op IN SELECT * FROM (VALUES
        ('eq', '=', '=', '<>', 'eq', ', HASHES, MERGES', 'equal'),
        ('ne', '<>', '<>', '=', 'neq', '', 'not equal'),
        ('lt', '<', '>', '>=', 'scalarlt', '', 'less than'),
        ('le', '<=', '>=', '>', 'scalarle', '', 'less than or equal'),
        ('gt', '>', '<', '<=', 'scalargt', '', 'greater than'),
        ('ge', '>=', '<=', '<', 'scalarge', '', 'greater than or equal')
    ) AS ops (suffix, sign, commutator, negator, estimator, options, meaning)
    LOOP
        CALL fold_data.define_function(
            format('fold_data.%1$s_%2$s(fold.%1$s, fold.%1$s)', name, op.suffix), 'boolean',
            'bytea' || op.suffix, format('implementation of %s operator', op.sign));
        EXECUTE format($sql$
            CREATE OPERATOR pg_catalog.%3$s (
                LEFTARG = fold.%1$s, RIGHTARG = fold.%1$s, FUNCTION = fold_data.%1$s_%2$s,
                COMMUTATOR = %4$s, NEGATOR = %5$s, RESTRICT = %6$ssel, JOIN = %6$sjoinsel %7$s);
            COMMENT ON OPERATOR pg_catalog.%3$s (fold.%1$s, fold.%1$s) IS '%8$s, as bytes'
        $sql$, name, op.suffix, op.sign, op.commutator, op.negator, op.estimator, op.options,
            op.meaning);
    END LOOP;

    CALL fold_data.define_function(format('fold_data.%1$s_cmp(fold.%1$s, fold.%1$s)', name),
        'integer', 'byteacmp', 'less-equal-greater');
    CALL fold_data.define_function(format('fold_data.%1$s_hash(fold.%1$s)', name),
        'integer', 'hashvarlena', 'hash');
    CALL fold_data.define_function(format('fold_data.%1$s_hash(fold.%1$s, bigint)', name),
        'bigint', 'hashvarlenaextended', 'hash with a seed');
    EXECUTE format($sql$
        CREATE OPERATOR CLASS fold.%1$s_ops DEFAULT FOR TYPE fold.%1$s USING btree AS
            OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
            FUNCTION 1 fold_data.%1$s_cmp(fold.%1$s, fold.%1$s);
        CREATE OPERATOR CLASS fold.%1$s_ops DEFAULT FOR TYPE fold.%1$s USING hash AS
            OPERATOR 1 =,
            FUNCTION 1 fold_data.%1$s_hash(fold.%1$s),
            FUNCTION 2 fold_data.%1$s_hash(fold.%1$s, bigint);
        COMMENT ON OPERATOR CLASS fold.%1$s_ops USING btree IS 'order of the encoded bytes';
        COMMENT ON OPERATOR FAMILY fold.%1$s_ops USING btree IS 'order of the encoded bytes';
        COMMENT ON OPERATOR CLASS fold.%1$s_ops USING hash IS 'hash of the encoded bytes';
        COMMENT ON OPERATOR FAMILY fold.%1$s_ops USING hash IS 'hash of the encoded bytes'
    $sql$, name);
END
$$;
COMMENT ON PROCEDURE fold_data.define_comparisons IS
    'declare a state type''s operators and their classes; for the extension''s scripts';

-- The StateType of that name, with its casts, comparisons, fold.merge and fold.subtract.
CREATE PROCEDURE fold_data.define_type(
    name text, description text, subtracts boolean, space integer DEFAULT 256)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    state text := 'fold.' || name;
    prefix text := 'fold_data.' || name;
    f record;
BEGIN
    EXECUTE format('CREATE TYPE %s', state);
    CALL fold_data.define_function(prefix || '_in(cstring)', state, 'fold_type_in', 'I/O');
    CALL fold_data.define_function(prefix || '_recv(internal)', state, 'fold_type_receive', 'I/O');
    CALL fold_data.define_function(format('%s_out(%s)', prefix, state), 'cstring',
        'fold_type_out', 'I/O');
    CALL fold_data.define_function(format('%s_send(%s)', prefix, state), 'bytea',
        'byteasend', 'I/O');
    EXECUTE format($sql$
        CREATE TYPE %1$s (INPUT = %2$s_in, OUTPUT = %2$s_out, RECEIVE = %2$s_recv,
                          SEND = %2$s_send, STORAGE = extended);
        COMMENT ON TYPE %1$s IS %3$L;
        CREATE CAST (%1$s AS bytea) WITHOUT FUNCTION;
        COMMENT ON CAST (%1$s AS bytea) IS 'encoding of the state'
    $sql$, state, prefix, description);

    -- to_json and to_jsonb both look for the cast to json.
    FOR f IN SELECT * FROM (VALUES
        ('from_bytea', 'bytea', state, 'state with the given encoding'),
        ('to_json', state, 'json', 'readable summary of the state'),
        ('to_jsonb', state, 'jsonb', 'readable summary of the state')
    ) AS casts (suffix, source, target, meaning)
    LOOP
        CALL fold_data.define_function(format('%s_%s(%s)', prefix, f.suffix, f.source), f.target,
            'fold_type_' || f.suffix, f.meaning);
        EXECUTE format($sql$
            CREATE CAST (%3$s AS %4$s) WITH FUNCTION %1$s_%2$s;
            COMMENT ON CAST (%3$s AS %4$s) IS %5$L
        $sql$, prefix, f.suffix, f.source, f.target, f.meaning);
    END LOOP;

    CALL fold_data.define_comparisons(name);
    CALL fold_data.define_aggregate('merge', 'state ' || state, state,
        'state of the rows of all the input states', space);
    CALL fold_data.define_function(format('fold.merge(a %1$s, b %1$s)', state), state,
        'fold_type_merge', 'state of the rows of both states', is_strict => false);
    IF subtracts THEN
        CALL fold_data.define_function(format('fold.subtract(a %1$s, b %1$s)', state), state,
            'fold_type_subtract', 'state of the rows of a, less those of b', is_strict => false);
    END IF;
END
$$;
COMMENT ON PROCEDURE fold_data.define_type IS
    'declare a state type with all that every one has; for the extension''s scripts';
