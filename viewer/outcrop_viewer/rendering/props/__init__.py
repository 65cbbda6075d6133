"""Props on the GPU: instance batches, meshes and impostors, and the pass that draws them."""
