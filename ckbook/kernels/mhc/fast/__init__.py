"""The fast mHC kernels. Read `mhc.teaching` first: it has the same forward steps, written plainly.

Forward:
    projection   z = W v / RMS(v), where v is a token's streams laid end to end
    gates        from z to the logits, and from those to the pre, post and res gates
    sinkhorn     the res gate's normalisation, and its gradient
    mix          u = pre @ x, the sublayer's input
    update       y = res^T x + post f^T, the new streams
    one_pass     the update, the projection and the mix in a single launch
    on_chip      the same for Hopper, in Gluon: the streams stay in LDS, and the weight in registers

Backward, in the order in which they run:
    mix_and_update_backward   the gradients of the gates, and of the update's inputs
    gates_backward            from the gates' gradients to that of z
    projection_backward       the gradients of the streams and of the parameters
    on_chip_backward          the three in a single launch for Hopper, in Gluon: x, g and du stay in LDS

The kernels share the helpers in `common`, and these names:
    T, N, C    the numbers of tokens, of streams, and of columns in a stream. K is N x C.
    M          the number of logits: N for pre, N for post and N x N for res. The head has only the first N.
    N_PAD      N, rounded up to a power of two, as the side of a Triton block must be.
    M_PAD      a power of two above M, so that a row of logits has room for one more number in column M.
    stats      [T, M_PAD]: z in the first M columns, and 1 / RMS(v) in column M. The backward pass needs no more.
    g          the gradient of the new streams. Any other gradient has a d before its tensor's name.

A tuple holds one block for each stream, so N need not be a power of two. A pointer that is None switches off the code
that would use it, at compile time.
"""
