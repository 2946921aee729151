"""Making models from guides."""
