-- What Compose's PostgreSQL runs on its first start. Its image has no way to pass psql a variable.

\getenv schema BACCARAT_SCHEMA
\i /etc/baccarat/roles.sql
\i /etc/baccarat/passwords.sql
