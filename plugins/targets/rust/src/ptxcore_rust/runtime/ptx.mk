# `make ptx` builds the kernels for an NVIDIA GPU. See ptx.sh for what it needs.
ARCH ?= sm_75
PTX ?= kernels.ptx

.PHONY: ptx
ptx:
	ARCH='$(ARCH)' RUST_SRC='$(RUST_SRC)' sh ptx.sh src/lib.rs '$(PTX)'
