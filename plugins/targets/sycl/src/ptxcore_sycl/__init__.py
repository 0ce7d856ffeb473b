"""The SYCL target."""
