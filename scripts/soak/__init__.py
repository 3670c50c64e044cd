"""A bounded run of mixed load, DDL and retirement, while things go wrong."""
