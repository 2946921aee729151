"""Training the methods that are neural networks. Only this package imports torch, and only `fit` imports it."""
