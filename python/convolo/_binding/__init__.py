"""The ctypes binding: it loads libconvolo, describes arrays and problems to it, and caches its plans."""
