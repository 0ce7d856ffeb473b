"""Device code as typed C, which is what the SYCL, OpenCL and Rust targets work from.

C++ is gone: templates are instantiated, overloads and default arguments resolved, references
are pointers, methods and lambdas are functions of a `self` pointer, and every conversion is a
`Cast`. Names, comments and blank lines are kept.
"""
