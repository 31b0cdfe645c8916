-- Gives the roles of roles.sql the passwords in three variables. It needs psql 15 or later, and the same -v schema.

\set ON_ERROR_STOP on
\if :{?schema}
\else
  \set schema ''
\endif
\getenv migrate_password MIGRATE_PASSWORD
\getenv serve_password SERVE_PASSWORD
\getenv audit_password AUDIT_PASSWORD

SELECT prefix || '_migrate' AS migrate, prefix || '_serve' AS serve, prefix || '_audit' AS audit
FROM (SELECT CASE WHEN :'schema' IN ('', 'public') THEN 'baccarat' ELSE :'schema' END AS prefix) AS named \gset

ALTER ROLE :"migrate" PASSWORD :'migrate_password';
ALTER ROLE :"serve" PASSWORD :'serve_password';
ALTER ROLE :"audit" PASSWORD :'audit_password';
