"""The site's own Alembic history, which knows nothing of baccarat's."""

import os

from alembic import context
from sqlalchemy import create_engine, make_url

url = make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg")
with create_engine(url).begin() as connection:
    context.configure(connection)
    context.run_migrations()
