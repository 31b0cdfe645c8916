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

\set ON_ERROR_STOP on
\if :{?database}
\else
  \set database baccarat
\endif

SELECT format('CREATE ROLE %I LOGIN', name)
FROM unnest(ARRAY['baccarat_migrate', 'baccarat_serve', 'baccarat_audit']) AS name
WHERE name NOT IN (SELECT rolname FROM pg_roles) \gexec

-- Without superuser rights, as on managed PostgreSQL, only a member of a role can give it a database.
GRANT baccarat_migrate TO CURRENT_USER;
CREATE DATABASE :"database" OWNER baccarat_migrate ENCODING 'UTF8' TEMPLATE template0;
REVOKE ALL ON DATABASE :"database" FROM PUBLIC;
GRANT CONNECT ON DATABASE :"database" TO baccarat_serve, baccarat_audit;

-- On some managed servers, Azure's among them, a database's owner has no rights in its public schema.
\connect :"database"
GRANT USAGE, CREATE ON SCHEMA public TO baccarat_migrate;
GRANT USAGE ON SCHEMA public TO baccarat_serve, baccarat_audit;
