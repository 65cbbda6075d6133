"""Props (scattered trees, rocks and users' models): their meshes, placement and culling."""
