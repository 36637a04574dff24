"""The REM's tables. Times are seconds since 1970, UTC. A change here needs a migration."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()

Serial = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers only an INTEGER key by itself.
HAS_REQUEST_ID = text("request_id IS NOT NULL")

# The blobs come last: SQLite then reads the scalars without following them into overflow pages.
decisions = Table(
    "decisions",
    metadata,
    Column("seq", Serial, primary_key=True),  # Never reused, so a model can say up to which row it trained.
    Column("id", Text, nullable=False),
    Column("network", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("request_id", Text),
    Column("created_at_s", Double, nullable=False),
    Column("source", Text, nullable=False),  # The answer's, or "sweep".
    Column("model_name", Text),
    Column("model_version", Text),
    Column("propensity", Double),
    Column("latency_ms", Double),
    Column("cells", Integer, nullable=False),
    Column("ues", Integer, nullable=False),
    Column("muted_cells", Integer),
    Column("unmet_ues", Integer),
    Column("predicted_reward", Double),
    Column("feedback_at_s", Double),
    Column("reward", Double),
    Column("baseline_reward", Double),
    Column("power_w", Double),
    Column("mean_throughput_bps", Double),
    Column("outcomes", LargeBinary),  # Both blobs are laid out in `packing`.
    Column("record", LargeBinary, nullable=False),
    Index("decisions_by_id", "id", unique=True),
    Index("decisions_by_network", "network", "task", "seq"),
    Index(
        "decisions_by_request",
        "network",
        "request_id",
        unique=True,
        sqlite_where=HAS_REQUEST_ID,
        postgresql_where=HAS_REQUEST_ID,
    ),
    sqlite_autoincrement=True,
)

# Kept in step with `decisions` in the same transactions, so that nothing has to count rows.
tallies = Table(
    "tallies",
    metadata,
    Column("network", Text, primary_key=True),
    Column("task", Text, primary_key=True),
    Column("decisions", BigInteger, nullable=False),
    Column("explorations", BigInteger, nullable=False),
    Column("fallbacks", BigInteger, nullable=False),
    Column("sweeps", BigInteger, nullable=False),
    Column("feedbacks", BigInteger, nullable=False),
    Column("rewards", BigInteger, nullable=False),
    Column("reward_sum", Double, nullable=False),
    Column("stored_bytes", BigInteger, nullable=False),
    Column("last_at_s", Double, nullable=False),
    sqlite_with_rowid=False,
)

# Every transaction on a network's map locks its row here first.
maps = Table(
    "maps",
    metadata,
    Column("network", Text, primary_key=True),
    Column("layers", BigInteger, nullable=False),
    Column("links", BigInteger, nullable=False),
    Column("origin_latitude", Double),  # Where x and y are 0, once an import in degrees has fixed it.
    Column("origin_longitude", Double),
)

map_layers = Table(
    "map_layers",
    metadata,
    Column("key", Text, primary_key=True),  # A digest of the next five columns.
    Column("network", Text, nullable=False),
    Column("cell", Text, nullable=False),
    Column("x_m", Double),
    Column("y_m", Double),
    Column("carrier", Text, nullable=False),
    Column("version", BigInteger, nullable=False),  # That of its latest chunk.
    Column("links", BigInteger, nullable=False),  # How many measured ones went into it.
    Column("imported", Boolean, nullable=False),
    Column("updated_at_s", Double, nullable=False),
    Index("map_layers_by_network", "network"),
)

map_chunks = Table(
    "map_chunks",
    metadata,
    Column("key", Text, primary_key=True),
    Column("version", BigInteger, primary_key=True, autoincrement=False),
    Column("whole", Boolean, nullable=False),  # It stands for all the versions up to its own.
    Column("spots", LargeBinary, nullable=False),
)

imports = Table(
    "imports",
    metadata,
    Column("network", Text, primary_key=True),
    Column("digest", Text, primary_key=True),  # Of the measurements, however the file spelt them.
    Column("file_name", Text, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("imported_at_s", Double, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("network", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("parent", Text),
    Column("rows_used", BigInteger, nullable=False),
    Column("trained_through_seq", BigInteger, nullable=False),
    Column("verdict", Text),
    Column("settings", JSON, nullable=False),
    Column("scores", JSON, nullable=False),
    Column("created_at_s", Double, nullable=False),
    Column("weights", LargeBinary, nullable=False),
    Index("models_by_version", "network", "version", unique=True),
)

# The latest row of a network and task says which model is active.
promotions = Table(
    "promotions",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("network", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("kind", Text, nullable=False),  # "promote" or "rollback".
    Column("model", Text),  # A version, or a shipped model's name. Null: the default shipped model.
    Column("at_s", Double, nullable=False),
    Index("promotions_by_network", "network", "task", "seq"),
)

policies = Table(
    "policies",
    metadata,
    Column("type_id", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("body", JSON, nullable=False),
    Column("status", JSON(none_as_null=True)),
    Column("updated_at_s", Double, nullable=False),
)

# What a network's feedback has shown. Replicas update a row only if its `version` is still the one that they read.
calibrations = Table(
    "calibrations",
    metadata,
    Column("network", Text, primary_key=True),
    Column("task", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("updated_at_s", Double, nullable=False),
    Column("feedbacks", BigInteger, nullable=False),
    Column("fit", JSON(none_as_null=True)),
    Column("stated_link_bias", Double, nullable=False),
    Column("breaker", JSON, nullable=False),
    Column("samples", LargeBinary),  # A zstandard frame around a JSON table.
)
