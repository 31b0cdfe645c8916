-- Readies one of Citus's servers, the coordinator or a worker. Run it as the superuser, after roles.sql and
-- passwords.sql, with the same -v settings and variables, and with POSTGRES_PASSWORD. See docs/operator/scaling.md.
-- A role must have the same password on every server.

\set ON_ERROR_STOP on
\if :{?database}
\else
  \set database baccarat
\endif
\if :{?schema}
\else
  \getenv schema BACCARAT_SCHEMA
\endif
\if :{?schema}
\else
  \set schema ''
\endif
\getenv postgres_password POSTGRES_PASSWORD
\getenv migrate_password MIGRATE_PASSWORD
\getenv serve_password SERVE_PASSWORD
\getenv audit_password AUDIT_PASSWORD

\connect :"database"
CREATE EXTENSION IF NOT EXISTS citus;

-- A server logs in to the others as whichever role called it. Node 0 stands for every node.
INSERT INTO pg_dist_authinfo (nodeid, rolename, authinfo)
SELECT 0, rolename, 'password=''' || regexp_replace(password, '([''\\])', '\\\1', 'g') || ''''
FROM (SELECT CASE WHEN :'schema' IN ('', 'public') THEN 'baccarat' ELSE :'schema' END AS prefix) AS named,
  LATERAL (VALUES
    (CURRENT_USER::text, :'postgres_password'),
    (prefix || '_migrate', :'migrate_password'),
    (prefix || '_serve', :'serve_password'),
    (prefix || '_audit', :'audit_password')
  ) AS roles (rolename, password)
ON CONFLICT (rolename, nodeid) DO UPDATE SET authinfo = excluded.authinfo;
