"""Users' text in a CSV file that a spreadsheet will open."""


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, so that gets an apostrophe."""
    return (
        f"'{cell}"
        if cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
        else cell
    )
