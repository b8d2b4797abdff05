"""Plots of benchmark records.

Each takes a record, or a list with one for each GPU, and ``measure=bench.run`` to offer the reader's own GPU.

- `record_view`: their base class, and how to read a record. Read it first.
- `comparison`: a bar for each kernel in each case.
- `ladder`: the kernels of one case, from the simplest to the best.
- `size_sweep`: each kernel's speed as the problem grows.
- `token_sweep`: mHC's `pre` beside DeepSeek's, as the number of tokens grows.
- `floor_plot`: the time that the arithmetic needs and the time that the bytes need, beside the measured time.
- `roofline_plot`: the cases under the GPU's limits of bandwidth and compute.
- `map_traffic`: the modelled traffic of each block-to-tile map, beside its measured time.
- `method_plot`: where each method of reducing wins.
- `rounds_plot`: wave quantisation, which explains the cliffs of a size sweep. It is a model, and takes no record.
"""
