
-- Candles

CALL fold_data.define_type('candle', 'open, high, low and close, with exact volume and turnover',
    subtracts => false);
CALL fold_data.define_aggregate('candle', 'ts anyelement, price "any"', 'fold.candle',
    'state for the open, high, low and close');
CALL fold_data.define_aggregate('candle', 'ts anyelement, price "any", volume "any"',
    'fold.candle', 'state for the open, high, low, close, volume and vwap');
CALL fold_data.define_aggregate('candle', 'ts anyelement, price "any", volume "any", seq bigint',
    'fold.candle', 'state for the open, high, low, close, volume and vwap, ordering ties by seq');

CALL fold_data.define_function('fold.open(state fold.candle)', 'float8', 'fold_candle_open',
    'earliest price');
CALL fold_data.define_function('fold.high(state fold.candle)', 'float8', 'fold_candle_high',
    'highest price');
CALL fold_data.define_function('fold.low(state fold.candle)', 'float8', 'fold_candle_low',
    'lowest price');
CALL fold_data.define_function('fold.close(state fold.candle)', 'float8', 'fold_candle_close',
    'latest price');
CALL fold_data.define_function('fold.volume(state fold.candle)', 'float8', 'fold_candle_volume',
    'sum of the volumes');
CALL fold_data.define_function('fold.vwap(state fold.candle)', 'float8', 'fold_candle_vwap',
    'average price, weighted by volume');
