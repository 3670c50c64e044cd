"""A seeded random workload, after each step of which every view is compared with its query.

columns, tables, expressions, queries and changes only make SQL. session sends and logs it, ddl and
steps decide what comes next, check compares, and replay runs a log again. shapes and wide do
the same for several tables, with joins, windows and views of views.
"""
