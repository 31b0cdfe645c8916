"""The site's accounts. Baccarat has a table of the same name, in its own schema."""

import sqlalchemy as sa
from alembic import op

revision = "site_1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "players",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        # All that baccarat knows of a player. Deleting the row leaves its records with no way back to a person.
        sa.Column("pseudonym", sa.Text, nullable=False, unique=True),
        sa.Column("salt", sa.LargeBinary, nullable=False),
        sa.Column("hash", sa.LargeBinary, nullable=False),
    )
