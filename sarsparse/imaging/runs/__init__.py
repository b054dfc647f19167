"""A run over many looks: reading and cutting them, scheduling their jobs, and keeping those finished."""
