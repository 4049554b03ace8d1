"""Larch & Lantern, the example shop: a separate HTTP service that Constal reaches as any other resource."""
