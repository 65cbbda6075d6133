"""The `outcrop worlds` command: list the built-in worlds."""

from outcrop_viewer.cli.options import JsonFlag, format_table, print_result


def worlds(json: JsonFlag = False) -> None:
    """List the built-in worlds."""
    from outcrop.worlds import describe

    descriptions = describe()
    print_result(json, descriptions, format_table(descriptions))
