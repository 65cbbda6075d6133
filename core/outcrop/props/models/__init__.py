"""Read users' mesh files as props. Each format's module yields `ModelPart`s for `reader`."""
