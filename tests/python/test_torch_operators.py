"""convolo's torch.library operators, under each of PyTorch's transforms and modes."""

import functools
import itertools

import pytest
from support import assert_close

import convolo

torch = pytest.importorskip("torch")
from torch._subclasses import FakeTensorMode  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402
from torch_support import Calls  # noqa: E402

nn, stock, ours = torch.nn, torch.nn.functional, convolo.torch.functional
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


def draw(*shapes, dtype=torch.float64, grad=False):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, dtype=dtype, generator=generator).requires_grad_(grad) for shape in shapes]


def close(got, want):
    for one, right in zip(*map(torch.utils._pytree.tree_leaves, (got, want)), strict=True):
        assert_close(one.numpy(force=True), right.numpy(force=True))


def reflecting(x, w, bias):
    return stock.conv1d(stock.pad(x, (2, 1), "reflect"), w, bias, 2, groups=2)


# Ours, PyTorch's, and the shapes of their arguments.
PAIRS = {
    "forward": (
        functools.partial(ours.conv1d, stride=2, padding=[(2, 1)], groups=2, padding_mode="reflect"),
        reflecting,
        [(2, 4, 7), (6, 2, 3), (6,)],
    ),
    "transposed": (
        functools.partial(ours.conv_transpose1d, stride=2, padding=1, output_padding=2, groups=2, dilation=3),
        functools.partial(stock.conv_transpose1d, stride=2, padding=1, output_padding=2, groups=2, dilation=3),
        [(2, 4, 5), (4, 3, 2), (6,)],
    ),
}
each_pair = pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_functions_take_torchs_arguments(rank):
    x, w, bias = draw((2, 4, *[6] * rank), (4, 2, *[3] * rank), (4,))
    for name, arguments in (f"conv{rank}d", (2, [1], 1, 2)), (f"conv_transpose{rank}d", (2, 1, 1, 2, (2,) * rank)):
        close(getattr(ours, name)(x, w, bias, *arguments), getattr(stock, name)(x, w, bias, *arguments))
        close(getattr(ours, name)(input=x[0], weight=w, groups=2), getattr(stock, name)(x[0], w, groups=2))


@pytest.mark.parametrize("padding", ["valid", "same", "same_lower", "causal", "full", [(0, 5)]])
def test_fake_tensors_get_the_real_shapes_and_strides(padding):
    for function, stride, n in itertools.product([ours.conv2d, ours.conv_transpose2d], [1, 3], [7, 8]):
        x, w = draw((2, 3, n, 9), (3, 3, 2, 3))
        x = x.contiguous(memory_format=torch.channels_last if n == 7 else torch.contiguous_format)
        keywords = {"stride": stride, "padding": padding, "dilation": 2, "padding_mode": "symmetric"}
        real = function(x, w, **keywords)
        with FakeTensorMode() as mode:
            fake = function(mode.from_tensor(x), mode.from_tensor(w), **keywords)
        assert (fake.shape, fake.stride()) == (real.shape, real.stride())


def test_the_operators_pass_opcheck():
    x, w, bias, dy = draw((2, 4, 6, 5), (4, 2, 3, 3), (4,), (2, 4, 3, 5), dtype=torch.float32, grad=True)
    form = [2, 1], [0] * 4, [1, 1], [0, 0], 2, "same", "symmetric", ""
    operators = torch.ops.convolo
    for operator, *arguments in [
        (operators.convolution, x, w, bias, False, None),
        (operators.convolution, x.detach().contiguous(memory_format=torch.channels_last), w, None, True, None),
        (operators.input_gradient, dy, w, list(x.shape), True, x.dtype),
        (operators.weight_gradient, x, dy, list(w.shape), False, True, w.dtype),
    ]:
        torch.library.opcheck(operator, (*arguments, *form))


@each_pair
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_both_modes_differentiate_twice_and_in_batches(pair, dtype):
    function, _, shapes = pair
    arguments = draw(*shapes, dtype=dtype, grad=True)
    checks = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(
        function, arguments, check_forward_ad=True, check_batched_forward_grad=True, **checks
    )
    assert torch.autograd.gradgradcheck(function, arguments, check_fwd_over_rev=True, **checks)


def squared(function):
    return lambda *arguments: function(*arguments).square().sum()


TRANSFORMS = {
    "jacrev": lambda f: torch.func.jacrev(f, (0, 1, 2)),
    "jacfwd": lambda f: torch.func.jacfwd(f, (0, 1, 2)),
    "hessian": lambda f: torch.func.hessian(squared(f), (0, 1, 2)),
    "reverse_twice": lambda f: torch.func.jacrev(torch.func.grad(squared(f), (0, 1, 2)), (0, 1, 2)),
    "per_sample": lambda f: torch.vmap(torch.func.grad(squared(f), (1, 2)), (0, None, None)),
    "vectorized": lambda f: lambda *arguments: torch.autograd.functional.jacobian(f, arguments, vectorize=True),
    "functionalize": torch.func.functionalize,
}


@each_pair
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms_give_what_they_do_for_torch(pair, transform):
    *functions, shapes = pair
    close(*(TRANSFORMS[transform](function)(*draw(*shapes)) for function in functions))


@each_pair
def test_vmap_takes_any_of_the_arguments(pair):
    *functions, shapes = pair
    for dims in list(itertools.product([1, None], repeat=3))[:-1]:
        arguments = draw(
            *(shape if dim is None else (shape[0], 3, *shape[1:]) for shape, dim in zip(shapes, dims, strict=True))
        )
        close(*(torch.vmap(function, dims)(*arguments) for function in functions))


def test_a_gradient_that_is_known_to_be_zero():
    layer, x = convolo.torch.Conv1d(2, 2, 3), torch.randn(1, 2, 9, requires_grad=True)
    torch.sgn(layer(x)).sum().backward()
    assert not x.grad.any()
    assert not layer.weight.grad.any()


@pytest.mark.parametrize("name", ["Conv2d", "ConvTranspose2d"])
def test_flops_are_counted_as_torchs(name):
    counts = []
    for home in nn, convolo.torch:
        with FlopCounterMode(display=False) as counter:
            getattr(home, name)(3, 5, 3, 2)(torch.ones(2, 3, 9, 8, requires_grad=True)).sum().backward()
        counts.append(counter.get_total_flops())
    assert counts[0] == counts[1] > 0


class Wrapper(torch.Tensor):
    """It has no memory of its own."""

    def __new__(cls, inner):
        wrapper = torch.Tensor._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype)
        wrapper.wrapped = inner
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments=(), keywords=None):
        return operator(*(getattr(each, "wrapped", each) for each in arguments), **keywords or {})


class Tagged(torch.Tensor):
    pass


def test_subclasses_and_modes_keep_convolo():
    tensors = draw((1, 2, 9), (3, 2, 4), (3,))
    function = functools.partial(ours.conv1d, padding="same", padding_mode="symmetric")
    want = torch.from_numpy(convolo.conv(*tensors, padding="same", mode="symmetric"))
    for i, disguise in itertools.product(range(3), [Wrapper, lambda tensor: (-tensor)._neg_view()]):
        close(function(*tensors[:i], disguise(tensors[i]), *tensors[i + 1 :]), want)
    tagged = function(tensors[0].as_subclass(Tagged), *tensors[1:])
    assert type(tagged) is Tagged
    close(tagged, want)
    layer = convolo.torch.Conv1d(2, 3, 4, padding="same", padding_mode="symmetric")
    layer.weight, layer.bias = map(nn.Parameter, tensors[1:])
    for device in "cpu", "meta":
        with torch.device(device), torch.no_grad():
            close(layer(tensors[0]), want)


def test_autocast_narrows_the_result_and_keeps_each_gradients_type():
    x, w = draw((1, 2, 9), (3, 2, 4), dtype=torch.float32, grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        results = [ours.conv1d(x, w), torch.vmap(ours.conv1d, (0, None))(x, w), ours.conv1d(x.bfloat16(), w)]
        assert ours.conv1d(x.double(), w.double()).dtype == torch.float64
    want = torch.autograd.grad(stock.conv1d(x, w).sum(), (x, w))
    for y in results:
        assert y.dtype == torch.bfloat16
        torch.testing.assert_close(torch.autograd.grad(y.sum(), (x, w)), want, atol=0.05, rtol=0.02)


def test_export_and_other_back_ends_keep_convolo():
    model = nn.Sequential(convolo.torch.Conv2d(2, 3, 3, 2, "same", padding_mode="symmetric"), nn.ReLU())
    convolo.torch.convert(model, direct_only=True)
    x, other = torch.randn(2, 2, 8, 8), torch.randn(3, 2, 11, 8)
    sizes = {0: torch.export.Dim.DYNAMIC, 2: torch.export.Dim.DYNAMIC}
    exported = torch.export.export(model, (x,), dynamic_shapes=[sizes]).run_decompositions().module()
    with Calls() as calls:
        close(exported(other), model(other))
    assert calls.of("convolo.convolution") == 2
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    close(*(torch.autograd.grad(each(x).sum(), list(model.parameters())) for each in (compiled, model)))
