"""Each network's fitted link and circuit breaker."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "calibrations",
        sa.Column("network", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("updated_at_s", sa.Double(), nullable=False),
        sa.Column("feedbacks", sa.BigInteger(), nullable=False),
        sa.Column("fit", sa.JSON(none_as_null=True)),
        sa.Column("stated_link_bias", sa.Double(), nullable=False),
        sa.Column("breaker", sa.JSON(), nullable=False),
        sa.Column("samples", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("network", "task"),
    )
