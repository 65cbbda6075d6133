"""Load heightmaps, or digital elevation models (DEMs), from files and arrays.

A reader (`geo_files`, `image_files` or `raw_files`) returns the file's contents as a `SourceGrid`.
`elevation_model` resolves its units, orientation and voids, and `height_field` makes it a field.
"""

IMAGE_SUFFIXES = (".png", ".webp", ".jpg", ".jpeg")
RAW_SUFFIXES = (".r16", ".raw", ".r32")
SUFFIXES = (".tif", ".tiff", ".hgt", ".asc", *IMAGE_SUFFIXES, *RAW_SUFFIXES, ".npy")
