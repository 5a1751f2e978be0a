"""Each use of the product, once: typed options in, typed records out. The adapters call nothing else."""
