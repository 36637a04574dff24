"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "decisions",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("network", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("request_id", sa.Text()),
        sa.Column("created_at_s", sa.Double(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("model_name", sa.Text()),
        sa.Column("model_version", sa.Text()),
        sa.Column("propensity", sa.Double()),
        sa.Column("latency_ms", sa.Double()),
        sa.Column("cells", sa.Integer(), nullable=False),
        sa.Column("ues", sa.Integer(), nullable=False),
        sa.Column("muted_cells", sa.Integer()),
        sa.Column("unmet_ues", sa.Integer()),
        sa.Column("predicted_reward", sa.Double()),
        sa.Column("feedback_at_s", sa.Double()),
        sa.Column("reward", sa.Double()),
        sa.Column("baseline_reward", sa.Double()),
        sa.Column("power_w", sa.Double()),
        sa.Column("mean_throughput_bps", sa.Double()),
        sa.Column("outcomes", sa.LargeBinary()),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
        sqlite_autoincrement=True,
    )
    op.create_index("decisions_by_id", "decisions", ["id"], unique=True)
    op.create_index("decisions_by_network", "decisions", ["network", "task", "seq"])
    op.create_index(
        "decisions_by_request",
        "decisions",
        ["network", "request_id"],
        unique=True,
        sqlite_where=sa.text("request_id IS NOT NULL"),
        postgresql_where=sa.text("request_id IS NOT NULL"),
    )
    op.create_table(
        "imports",
        sa.Column("network", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("rows", sa.BigInteger(), nullable=False),
        sa.Column("imported_at_s", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("network", "digest"),
    )
    op.create_table(
        "map_chunks",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("whole", sa.Boolean(), nullable=False),
        sa.Column("spots", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("key", "version"),
    )
    op.create_table(
        "map_layers",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("network", sa.Text(), nullable=False),
        sa.Column("cell", sa.Text(), nullable=False),
        sa.Column("x_m", sa.Double()),
        sa.Column("y_m", sa.Double()),
        sa.Column("carrier", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("links", sa.BigInteger(), nullable=False),
        sa.Column("imported", sa.Boolean(), nullable=False),
        sa.Column("updated_at_s", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("map_layers_by_network", "map_layers", ["network"])
    op.create_table(
        "maps",
        sa.Column("network", sa.Text(), nullable=False),
        sa.Column("layers", sa.BigInteger(), nullable=False),
        sa.Column("links", sa.BigInteger(), nullable=False),
        sa.Column("origin_latitude", sa.Double()),
        sa.Column("origin_longitude", sa.Double()),
        sa.PrimaryKeyConstraint("network"),
    )
    op.create_table(
        "models",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("network", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("parent", sa.Text()),
        sa.Column("rows_used", sa.BigInteger(), nullable=False),
        sa.Column("trained_through_seq", sa.BigInteger(), nullable=False),
        sa.Column("verdict", sa.Text()),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("scores", sa.JSON(), nullable=False),
        sa.Column("created_at_s", sa.Double(), nullable=False),
        sa.Column("weights", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("models_by_version", "models", ["network", "version"], unique=True)
    op.create_table(
        "policies",
        sa.Column("type_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("body", sa.JSON(), nullable=False),
        sa.Column("status", sa.JSON(none_as_null=True)),
        sa.Column("updated_at_s", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("type_id", "id"),
    )
    op.create_table(
        "promotions",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("network", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("model", sa.Text()),
        sa.Column("at_s", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("promotions_by_network", "promotions", ["network", "task", "seq"])
    op.create_table(
        "tallies",
        sa.Column("network", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("decisions", sa.BigInteger(), nullable=False),
        sa.Column("explorations", sa.BigInteger(), nullable=False),
        sa.Column("fallbacks", sa.BigInteger(), nullable=False),
        sa.Column("sweeps", sa.BigInteger(), nullable=False),
        sa.Column("feedbacks", sa.BigInteger(), nullable=False),
        sa.Column("rewards", sa.BigInteger(), nullable=False),
        sa.Column("reward_sum", sa.Double(), nullable=False),
        sa.Column("stored_bytes", sa.BigInteger(), nullable=False),
        sa.Column("last_at_s", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("network", "task"),
        sqlite_with_rowid=False,
    )
