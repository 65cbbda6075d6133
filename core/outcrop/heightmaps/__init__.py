"""Real ground, from a file or an array.

    options -> geo, images or raw -> grid -> survey -> surface (a field) -> opening (a world)

A reader gives what the file says, and `survey` settles the rest: units, voids and what to assume.
"""
