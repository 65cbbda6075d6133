"""Load heightmaps, or digital elevation models (DEMs), from files and arrays.

`inputs` opens files, folders and archives as one `GridFile`, through a reader (`geo_files`,
`image_files` or `raw_files`) and `mosaic`. `elevation_model` resolves its units, orientation and
voids, and `height_field` makes it a field. A map too large for memory is read by `paged_map`.
"""
