-- Factory process control: each tool's figures for each shift, always current, with no nightly job.
\set ON_ERROR_STOP on
\set QUIET on
\setenv PGHOST :HOST
\setenv PGPORT :PORT
\setenv PGUSER :USER
\setenv PGDATABASE :DBNAME
CREATE EXTENSION IF NOT EXISTS pg_fold;
CREATE SCHEMA factory;
SET search_path = factory;

-- So that you need not wait for midnight, the plant's day ends five seconds from now.
SELECT date_trunc('second', now()) + '5 seconds' - interval '24 hours' AS day_start \gset

-- Every part is measured: by how many microns is it off its nominal size?
CREATE TABLE measurements (part int PRIMARY KEY, ts timestamptz, tool text, shift text, microns numeric);

SELECT fold.create_view('report', format($$
    SELECT fold.bucket('1 day', ts, origin => %L) AS day, tool, shift,
           count(*) AS parts,
           round(avg(microns), 2) AS mean,
           round(stddev(microns), 2) AS deviation,
           fold.median(microns) AS median,
           round(fold.mean_abs_dev(fold.distribution(microns))::numeric, 2) AS mean_abs_dev
    FROM measurements
    GROUP BY 1, 2, 3
$$, :'day_start')) \gset

-- A made-up day. Each tool makes a part a minute; the grinder wears, and the lathe is set 3 microns high.
SELECT setseed(0.1) \gset
CREATE TABLE day AS
SELECT 3 * minute + tool.id AS part, :'day_start'::timestamptz + minute * interval '1 minute' AS ts,
       tool.name AS tool, (ARRAY['early', 'late', 'night'])[minute / 480 + 1] AS shift,
       round((tool.bias + tool.wear * minute + 4 * (random() + random() + random() - 1.5))::numeric, 1) AS microns
FROM generate_series(0, 1439) minute,
     (VALUES (0, 'grinder', 0, 0.004), (1, 'lathe', 3, 0), (2, 'mill', 0, 0)) tool (id, name, bias, wear);

-- One of the mill's morning measurements is typed in without its decimal point.
UPDATE day SET microns = 950 WHERE part = 602;

\echo At noon: preliminary figures. The typing error shows in all of them but the median.
INSERT INTO measurements SELECT * FROM day WHERE part < 3 * 720;
SELECT tool, shift, parts, mean, deviation, median, mean_abs_dev FROM report ORDER BY tool, shift;

\echo At six in the evening: the measurement is corrected, and so is the report.
INSERT INTO measurements SELECT * FROM day WHERE part >= 3 * 720 AND part < 3 * 1080;
UPDATE measurements SET microns = 0.95 WHERE part = 602;
SELECT tool, shift, parts, mean, deviation, median, mean_abs_dev FROM report WHERE tool = 'mill' ORDER BY shift;

INSERT INTO measurements SELECT * FROM day WHERE part >= 3 * 1080;
SELECT fold.wait('report') \gset

\echo At midnight: the day closes, and a subscriber is sent the nine rows of the final report.
\! pg_fold stream --view factory.report --emit final | grep -m 9 -o '"new":{[^}]*}'
