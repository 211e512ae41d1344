"""The convolution operators under the layers, the functions and compiled graphs. `convolve` is the way in."""
