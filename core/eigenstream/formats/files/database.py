"""DuckDB, for work that may not fit in memory. No text from a file ever becomes part of a query."""

from pathlib import Path
from typing import Any


def connect(folder: Path) -> Any:
    """A database that spills into `folder`, and downloads nothing."""
    import duckdb  # slow to import, and a request's CSV body has no need of it

    config: dict[str, Any] = {
        "memory_limit": "512MB",
        "threads": 2,
        "temp_directory": str(folder / "spill"),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    database = duckdb.connect(config=config)
    database.execute("SET enable_progress_bar = false")
    return database
