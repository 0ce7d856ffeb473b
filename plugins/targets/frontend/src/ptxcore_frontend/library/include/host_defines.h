// The prelude has all of this header.
