
-- The first and the last value in time

CALL fold_data.define_aggregate('first', 'value anyelement, ts anycompatible', 'anyelement',
    'value at the earliest time; at equal times, the least', space => 128);
CALL fold_data.define_aggregate('first', 'value anyelement, ts anycompatible, seq bigint',
    'anyelement', 'value at the earliest time; at equal times, that of the least seq',
    space => 128);
CALL fold_data.define_aggregate('last', 'value anyelement, ts anycompatible', 'anyelement',
    'value at the latest time; at equal times, the greatest', space => 128);
CALL fold_data.define_aggregate('last', 'value anyelement, ts anycompatible, seq bigint',
    'anyelement', 'value at the latest time; at equal times, that of the greatest seq',
    space => 128);
