
-- Forecasts
--
-- These are not strict, because a NULL method, season or parameters stands for the default.

CREATE FUNCTION fold.forecast(
    series fold.series, step interval, horizon integer,
    method text DEFAULT 'auto', season integer DEFAULT NULL, level float8 DEFAULT 0.95,
    parameters jsonb DEFAULT NULL, timezone text DEFAULT 'UTC')
RETURNS TABLE (ts timestamptz, value float8, lower float8, upper float8)
AS 'MODULE_PATHNAME', 'fold_forecast' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000 ROWS 24;
COMMENT ON FUNCTION fold.forecast(
    fold.series, interval, integer, text, integer, float8, jsonb, text)
IS 'next values of a series, with prediction intervals';

CREATE FUNCTION fold.forecast_model(
    series fold.series, step interval,
    INOUT method text DEFAULT 'auto', INOUT season integer DEFAULT NULL,
    INOUT parameters jsonb DEFAULT NULL, timezone text DEFAULT 'UTC',
    OUT initial jsonb, OUT n bigint, OUT gaps bigint,
    OUT rmse float8, OUT mae float8, OUT aicc float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'fold_forecast_model' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000 ROWS 1;
COMMENT ON FUNCTION fold.forecast_model(fold.series, interval, text, integer, jsonb, text)
IS 'model that fold.forecast fits to a series, and its error';

CREATE FUNCTION fold.forecast(
    series fold.timestamp_series, step interval, horizon integer,
    method text DEFAULT 'auto', season integer DEFAULT NULL, level float8 DEFAULT 0.95,
    parameters jsonb DEFAULT NULL)
RETURNS TABLE (ts timestamp, value float8, lower float8, upper float8)
AS 'MODULE_PATHNAME', 'fold_forecast' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000 ROWS 24;
COMMENT ON FUNCTION fold.forecast(
    fold.timestamp_series, interval, integer, text, integer, float8, jsonb)
IS 'next values of a series, with prediction intervals';

CREATE FUNCTION fold.forecast_model(
    series fold.timestamp_series, step interval,
    INOUT method text DEFAULT 'auto', INOUT season integer DEFAULT NULL,
    INOUT parameters jsonb DEFAULT NULL,
    OUT initial jsonb, OUT n bigint, OUT gaps bigint,
    OUT rmse float8, OUT mae float8, OUT aicc float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'fold_forecast_model' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000 ROWS 1;
COMMENT ON FUNCTION fold.forecast_model(fold.timestamp_series, interval, text, integer, jsonb)
IS 'model that fold.forecast fits to a series, and its error';

CREATE FUNCTION fold.forecast(
    series fold.date_series, step interval, horizon integer,
    method text DEFAULT 'auto', season integer DEFAULT NULL, level float8 DEFAULT 0.95,
    parameters jsonb DEFAULT NULL)
RETURNS TABLE (ts date, value float8, lower float8, upper float8)
AS 'MODULE_PATHNAME', 'fold_forecast' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000 ROWS 24;
COMMENT ON FUNCTION fold.forecast(
    fold.date_series, interval, integer, text, integer, float8, jsonb)
IS 'next values of a series, with prediction intervals';

CREATE FUNCTION fold.forecast_model(
    series fold.date_series, step interval,
    INOUT method text DEFAULT 'auto', INOUT season integer DEFAULT NULL,
    INOUT parameters jsonb DEFAULT NULL,
    OUT initial jsonb, OUT n bigint, OUT gaps bigint,
    OUT rmse float8, OUT mae float8, OUT aicc float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'fold_forecast_model' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000 ROWS 1;
COMMENT ON FUNCTION fold.forecast_model(fold.date_series, interval, text, integer, jsonb)
IS 'model that fold.forecast fits to a series, and its error';

CREATE FUNCTION fold.forecast(
    series fold.integer_series, step bigint, horizon integer,
    method text DEFAULT 'auto', season integer DEFAULT NULL, level float8 DEFAULT 0.95,
    parameters jsonb DEFAULT NULL)
RETURNS TABLE (ts bigint, value float8, lower float8, upper float8)
AS 'MODULE_PATHNAME', 'fold_forecast' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000 ROWS 24;
COMMENT ON FUNCTION fold.forecast(
    fold.integer_series, bigint, integer, text, integer, float8, jsonb)
IS 'next values of a series, with prediction intervals';

CREATE FUNCTION fold.forecast_model(
    series fold.integer_series, step bigint,
    INOUT method text DEFAULT 'auto', INOUT season integer DEFAULT NULL,
    INOUT parameters jsonb DEFAULT NULL,
    OUT initial jsonb, OUT n bigint, OUT gaps bigint,
    OUT rmse float8, OUT mae float8, OUT aicc float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'fold_forecast_model' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000 ROWS 1;
COMMENT ON FUNCTION fold.forecast_model(fold.integer_series, bigint, text, integer, jsonb)
IS 'model that fold.forecast fits to a series, and its error';
