"""A demonstration that needs no data: moths drawn from their traits."""
