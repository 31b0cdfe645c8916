-- The database and its three roles, none of them a superuser. Run this once, as a user who may create
-- roles and databases, then give each role a password (\password baccarat_serve) or a certificate:
--
--   psql -f deploy/roles.sql                      # or: -v database=NAME
--
-- `baccarat migrate`, run as baccarat_migrate, makes the tables and grants the other two their rights:
--
--   baccarat_migrate  owns the tables
--   baccarat_serve    reads and adds records, and cannot change or delete one
--   baccarat_audit    only reads
--
-- To share a database, run it as that database's owner, once for each brand. It adds the schema north and the
-- roles north_migrate, north_serve and north_audit, and takes no right from anyone:
--
--   psql -f deploy/roles.sql -v database=shop -v schema=north

\set ON_ERROR_STOP on
\if :{?database}
\else
  \set database baccarat
\endif
\if :{?schema}
\else
  \set schema ''
\endif

SELECT format('DO $$ BEGIN RAISE %L; END $$',
  'a schema''s name is 1 to 55 lower-case letters, digits and underscores, starting with a letter; '
  'pg, pg_* and information_schema are PostgreSQL''s own')
WHERE :'schema' !~ '^((?!pg_|pg$|information_schema$)[a-z][a-z0-9_]{0,54})?$' \gexec

SELECT shared, prefix || '_migrate' AS migrate, prefix || '_serve' AS serve, prefix || '_audit' AS audit,
  NOT EXISTS (SELECT FROM pg_database WHERE datname = :'database') AS missing
FROM (SELECT :'schema' NOT IN ('', 'public') AS shared) AS given,
  LATERAL (SELECT CASE WHEN shared THEN :'schema' ELSE 'baccarat' END AS prefix) AS named \gset

SELECT format('CREATE ROLE %I LOGIN', name) FROM unnest(ARRAY[:'migrate', :'serve', :'audit']) AS name
WHERE name NOT IN (SELECT rolname FROM pg_roles) \gexec

-- Without superuser rights, as on managed PostgreSQL, only a member of a role can give it a database or a schema.
GRANT :"migrate" TO CURRENT_USER;

\if :shared
  \if :missing
    CREATE DATABASE :"database" ENCODING 'UTF8' TEMPLATE template0;
    REVOKE ALL ON DATABASE :"database" FROM PUBLIC;
  \endif
  GRANT CONNECT ON DATABASE :"database" TO :"migrate", :"serve", :"audit";
  \connect :"database"
  CREATE SCHEMA IF NOT EXISTS :"schema" AUTHORIZATION :"migrate";
\else
  CREATE DATABASE :"database" OWNER :"migrate" ENCODING 'UTF8' TEMPLATE template0;
  REVOKE ALL ON DATABASE :"database" FROM PUBLIC;
  GRANT CONNECT ON DATABASE :"database" TO :"serve", :"audit";
  -- On some managed servers, Azure's among them, a database's owner has no rights in its public schema.
  \connect :"database"
  GRANT USAGE, CREATE ON SCHEMA public TO :"migrate";
  GRANT USAGE ON SCHEMA public TO :"serve", :"audit";
\endif
