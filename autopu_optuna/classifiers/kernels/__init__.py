"""Compiled kernels. They trust their arguments: callers check them."""
