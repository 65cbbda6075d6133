"""`outcrop worlds`."""

from outcrop_viewer.cli.options import Json, columns, report


def worlds(json: Json = False) -> None:
    """List the built-in worlds."""
    from outcrop.worlds import describe

    descriptions = describe()
    report(json, descriptions, columns(descriptions))
