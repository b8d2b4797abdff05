"""The lock that keeps interpreting and compiling apart."""

import threading

# Interpreting swaps the functions of `triton.language` for the whole process, and a compile that ran meanwhile in
# another thread would call the swapped ones.
TRITON_LOCK = threading.RLock()
