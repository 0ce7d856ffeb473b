"""The kernels. Each is a function that writes itself into a Builder, for some Dimensions."""
