"""convolo.torch's layers against torch.nn's, on the CPU and, where there is one, a GPU."""

import copy
import io
import re

import pytest
from support import TORCH_MODES, assert_close

import convolo

torch = pytest.importorskip("torch")
from torch_support import Calls  # noqa: E402

nn = torch.nn
ours = convolo.torch

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    torch.manual_seed(0)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield request.param


def test_tf32_follows_pytorchs_switch():
    for allowed in False, True:
        with torch.backends.cudnn.flags(allow_tf32=allowed):
            assert convolo.torch._ops.kernels.allows_tf32() is allowed


def close(got, want, note=""):
    assert_close(got.numpy(force=True), want.numpy(force=True), note)


def wide(value):
    """A layer or a tensor in double precision on the CPU."""
    is_complex = (value if isinstance(value, torch.Tensor) else value.weight).is_complex()
    dtype = torch.complex128 if is_complex else torch.float64
    if isinstance(value, torch.Tensor):
        return value.detach().to("cpu", dtype).requires_grad_()
    return copy.deepcopy(value)._apply(lambda tensor: tensor.to("cpu", dtype))


def assert_same_layer(name, x, *arguments, **keywords):
    stock = getattr(nn, name)(*arguments, **keywords, dtype=x.dtype)
    layer = getattr(ours, name)(*arguments, **keywords, dtype=x.dtype, device=x.device)
    layer.load_state_dict(stock.state_dict())
    stock, wide_x = wide(stock), wide(x)
    y, want = layer(x.requires_grad_()), stock(wide_x)
    close(y, want)
    with torch.no_grad():
        close(layer(x), want)
    dy = torch.randn_like(y) + 1
    gradients = torch.autograd.grad(y, [x, *layer.parameters()], dy)
    for got, right in zip(gradients, torch.autograd.grad(want, [wide_x, *stock.parameters()], wide(dy)), strict=True):
        close(got, right)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("mode", TORCH_MODES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128])
def test_layers_agree_with_torch(device, rank, mode, dtype):
    x, name = torch.randn(2, 4, *[9, 8, 7][:rank], dtype=dtype, device=device), f"Conv{rank}d"
    assert_same_layer(name, x, 4, 6, 3, [2, 1, 3][:rank], [1, 2, 0][:rank], groups=2, padding_mode=mode)
    assert_same_layer(name, x[0].detach(), 4, 3, 2, padding="same", dilation=3, bias=False, padding_mode=mode)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128])
def test_transposed_layers_agree_with_torch(device, rank, dtype):
    x, name = torch.randn(2, 4, *[6, 5, 4][:rank], dtype=dtype, device=device), f"ConvTranspose{rank}d"
    assert_same_layer(name, x, 4, 6, 4, 2, 1, 1, groups=2)
    assert_same_layer(name, x, 4, 3, 2, 1, 0, 2, dilation=3, bias=False)


def test_output_size_picks_the_output_padding(device):
    layer = ours.ConvTranspose2d(2, 2, 3, 2, 1, device=device)
    assert layer(torch.ones(1, 2, 4, 4, device=device), output_size=(8, 7)).shape == (1, 2, 8, 7)


@pytest.mark.parametrize("name", ["Conv1d", "ConvTranspose1d"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_geometries_beyond_torchs_differentiate_twice(device, name, dtype):
    layer = getattr(ours, name)(2, 2, 4, 2, "same", padding_mode="symmetric", dtype=dtype, device=device)
    x = torch.randn(1, 2, 5, dtype=dtype, device=device, requires_grad=True)
    function = convolo.conv_transpose if layer.transposed else convolo.conv
    close(layer(x), torch.as_tensor(function(x, layer.weight, layer.bias, stride=2, padding="same", mode="symmetric")))

    def run(x, weight, bias):
        return torch.func.functional_call(layer, {"weight": weight, "bias": bias}, x)

    assert torch.autograd.gradcheck(run, (x, layer.weight, layer.bias), fast_mode=True)
    assert torch.autograd.gradgradcheck(run, (x, layer.weight, layer.bias), fast_mode=True)


def test_the_memory_format_follows_torchs(device):
    layer, x = ours.Conv2d(3, 4, 3, device=device), torch.randn(2, 3, 8, 8, device=device)
    assert layer(x).is_contiguous()
    assert layer(x.contiguous(memory_format=torch.channels_last)).is_contiguous(memory_format=torch.channels_last)
    assert layer.to(memory_format=torch.channels_last)(x).is_contiguous(memory_format=torch.channels_last)


def test_a_transposed_sequence_gives_c_order_as_in_torch(device):
    layer, x = ours.Conv1d(4, 4, 3, groups=4, device=device), torch.randn(2, 9, 4, device=device).transpose(1, 2)
    assert layer(x).is_contiguous()
    layer.weight.data = torch.ones(4, 3, 1, device=device).transpose(1, 2)
    assert layer(x).transpose(1, 2).is_contiguous()


def take_a_step(layer):
    layer.weight.grad = torch.ones_like(layer.weight)
    torch.optim.SGD([layer.weight], lr=0.1).step()


CHANGES = {
    "optimizer": take_a_step,
    "in_place": lambda layer: layer.weight.mul_(2),
    "through_data": lambda layer: layer.weight.data[1, 2, 0].add_(0.01),
    "through_numpy": lambda layer: layer.weight.numpy(force=True).fill(1) if layer.weight.is_cpu else None,
    "permuted_through_data": lambda layer: layer.weight.data.copy_(layer.weight.flip(1)),
    "bias_through_data": lambda layer: layer.bias.data.zero_(),
    "replaced": lambda layer: setattr(layer, "weight", nn.Parameter(torch.ones_like(layer.weight))),
    "bias_removed": lambda layer: setattr(layer, "bias", None),
    "loaded": lambda layer: layer.load_state_dict(nn.Conv1d(16, 16, 3).state_dict()),
    "stride": lambda layer: setattr(layer, "stride", (2,)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_packed_weights_follow_the_parameters(device, change, packings):
    layer, x = ours.Conv1d(16, 16, 3, device=device), torch.randn(1, 16, 40, device=device)
    with torch.no_grad():
        layer(x)
        assert packings["made"] == (device == "cpu")
        CHANGES[change](layer)
        bias = None if layer.bias is None else wide(layer.bias)
        close(layer(x), nn.functional.conv1d(wide(x), wide(layer.weight), bias, layer.stride))


def test_inference_mode_and_half_precision(device):
    with torch.inference_mode():
        layer, x = ours.Conv1d(3, 4, 3, device=device), torch.randn(1, 3, 9, device=device)
        want = layer(x)
        with torch.autocast(device, torch.bfloat16):
            torch.testing.assert_close(layer(x), want.bfloat16())
        torch.testing.assert_close(layer.half()(x.half()), want.half(), atol=1e-2, rtol=0)


def test_the_faintest_write_counts():
    layer, x = ours.Conv1d(32, 32, 1, bias=False), torch.zeros(1, 32, 20)
    x[:, 0] = 1e9
    with torch.no_grad():
        layer.weight[:, 0] = 0
        assert not layer(x).any()
        layer.weight.data[0, 0] += 1e-9
        close(layer(x)[0, 0], torch.ones(20))


def test_large_weights_are_packed_only_for_many_pixels_and_compared_on_threads_too(two_threads, packings):
    layer, x = ours.Conv1d(512, 512, 1), torch.ones(1, 512, 300)
    with torch.no_grad():
        close(layer(x[..., :20]), nn.functional.conv1d(wide(x[..., :20]), wide(layer.weight), wide(layer.bias)))
        assert not packings
        before = layer(x)
        assert packings["made"] == 1
        layer.weight.data[-1, -1] += 1
        close((layer(x) - before)[0, :, 0], torch.eye(512)[-1])


def test_all_shapes_share_one_packing_and_restless_weights_get_none(packings):
    layer = ours.Conv2d(32, 32, 3, padding=1)
    with torch.no_grad():
        for batch in [*range(1, 8)] * 2:
            x = torch.randn(batch, 32, 12, 12 + batch)
            close(layer(x), nn.functional.conv2d(wide(x), wide(layer.weight), wide(layer.bias), padding=1))
        assert packings == {"made": 1, "reshaped": 6}
        for _ in range(40):
            layer.weight.data.neg_()
            close(layer(x), nn.functional.conv2d(wide(x), wide(layer.weight), wide(layer.bias), padding=1))
        assert packings["made"] < 8


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["Conv2d", "ConvTranspose2d"])
def test_half_precision_is_read_in_place_and_differentiated(dtype, name):
    layer, x = getattr(ours, name)(4, 6, 3, 2, dtype=dtype), torch.randn(2, 4, 9, 9, dtype=dtype, requires_grad=True)
    with torch.no_grad(), torch.profiler.profile(record_shapes=True) as profile:
        y = layer(x)
    copied = [event.input_shapes[0] for event in profile.events() if event.name == "aten::copy_"]
    assert copied
    assert list(x.shape) not in copied
    assert list(y.shape) not in copied
    stock, wide_x = getattr(nn, name)(4, 6, 3, 2).double(), wide(x)
    stock.load_state_dict(layer.state_dict())
    got = y, *torch.autograd.grad(layer(x).sum(), [x, *layer.parameters()])
    want = stock(wide_x), *torch.autograd.grad(stock(wide_x).sum(), [wide_x, *stock.parameters()])
    for one, right in zip(got, want, strict=True):
        torch.testing.assert_close(one, right.to(dtype))


class Doubled(nn.Conv2d):
    def forward(self, x):
        return 2 * super().forward(x)


class Standardised(nn.Conv2d):
    def forward(self, x):
        return nn.functional.conv2d(x, self.weight / self.weight.std(), self.bias, padding=self.padding)


def small_model():
    normalised = nn.utils.parametrizations.weight_norm(nn.ConvTranspose2d(4, 2, 2, 2))
    return nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.ReLU(inplace=True), nn.Sequential(normalised), Doubled(2, 2, 1), Standardised(2, 2, 3)
    )


def test_convert_swaps_layers_and_keeps_their_parameters():
    stock, x = small_model(), torch.randn(2, 3, 8, 8)
    model = copy.deepcopy(stock)
    parameters = list(map(id, model.parameters()))
    assert ours.convert(model, direct_only=True) is model
    assert isinstance(model[0], ours.Conv2d)
    assert isinstance(model[2][0], ours.ConvTranspose2d)
    assert isinstance(model[3], Doubled)
    assert not isinstance(stock[2][0], ours.ConvTranspose2d)
    assert list(map(id, model.parameters())) == parameters
    assert list(model.state_dict()) == list(stock.state_dict())
    for each in model, stock:
        each(x).sum().backward()
    for got, want in zip(model.parameters(), stock.parameters(), strict=True):
        close(got.grad, want.grad)


def test_subclasses_are_served_and_the_rest_is_reported():
    model, x = ours.convert(small_model()), torch.randn(2, 3, 8, 8)
    with Calls() as calls:
        model(x)
    assert (calls.of("convolo.convolution"), calls.of("aten.convolution")) == (4, 0)
    assert ours.report(model) == (["0", "2.0", "3", "4"], {})
    with pytest.warns(UserWarning, match="only 4 of 5 .*\n  5: it is lazy"):
        ours.convert(model.append(nn.LazyConv2d(2, 1)))
    model(x)
    assert ours.report(model).skipped == {"5": "it was not converted"}
    assert not ours.report(ours.convert(model)).skipped


@pytest.mark.parametrize("kind", [nn.Conv2d, Standardised])
def test_a_used_layer_can_be_saved_whole(kind):
    layer, x, file = ours.convert(kind(2, 2, 3), threads=1), torch.randn(1, 2, 9, 4), io.BytesIO()
    with torch.no_grad():
        want = layer(x)
    torch.save(layer, file)
    # Stored models hold these names, so they can never change.
    names = set(re.findall(rb"(convolo[.\w]*)\n(\w+)", file.getvalue()))
    assert names == {
        (b"convolo.torch", b"Conv2d") if kind is nn.Conv2d else (b"convolo.torch._convert", b"_new_served")
    }
    for twin in torch.load(io.BytesIO(file.getvalue()), weights_only=False), copy.deepcopy(layer):
        assert type(twin) is type(layer)
        close(twin(x), want)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_traces_for_other_runtimes_get_torchs_own_operator():
    model, x = ours.convert(nn.Sequential(nn.Conv1d(2, 2, 3))), torch.randn(1, 2, 9)
    with torch.no_grad():
        traced = torch.jit.trace(model, torch.zeros_like(x))
        assert "aten::_convolution" in str(traced.inlined_graph)
        close(traced(x), model(x))
        close(torch.fx.symbolic_trace(model)(x), model(x))
        with pytest.raises(ValueError, match="cannot be traced"):
            torch.jit.trace(ours.Conv1d(2, 2, 3, padding="causal"), x)
    assert ours.Conv1d(2, 2, 3, padding="causal", device="meta")(x.to("meta")).shape == (1, 2, 9)


def test_bad_arguments_are_named():
    layer = ours.Conv2d(3, 4, 3)
    for x, message in [
        (torch.ones(1, 2, 8, 8), "2 channels"),
        (torch.ones(8, 8), "3 or 4 axes"),
        (torch.ones(1, 3, 8, 8, dtype=torch.float64), "float64"),
        (torch.ones(1, 3, 2, 8), "does not fit"),
    ]:
        for grad in False, True:
            with pytest.raises(ValueError, match=message) as caught, torch.set_grad_enabled(grad):
                layer(x)
            assert isinstance(caught.value, RuntimeError)
    with pytest.raises(ours.ConvolutionError, match="output_padding"):
        ours.functional.conv_transpose1d(torch.ones(1, 1, 4), torch.ones(1, 1, 2), output_padding=3)
    with pytest.raises(ValueError, match="padding_mode"):
        ours.ConvTranspose1d(1, 1, 1, padding_mode="mirror")
    with pytest.raises(ValueError, match="effort"):
        ours.convert(layer, effort="patient")


WRITERS = {
    "conv": lambda x, w, out: convolo.conv(x, w, padding="same", out=out),
    "function": lambda x, w, out: convolo.Function(x, w, padding="same")(x, out=out),
    "separable": lambda x, w, out: convolo.separable(x, [w[0, 0]], axes=2, padding="same", out=out),
    "ndimage": lambda x, w, out: convolo.ndimage.correlate(x, w, output=out),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_autograd_hears_of_writes_into_a_tensor(writer):
    x, w, leaf = torch.randn(1, 1, 9), torch.randn(1, 1, 3), torch.randn(1, 1, 9, requires_grad=True)
    for saved in torch.ones(1, 1, 9), leaf.exp():
        loss = (saved * leaf).sum()
        WRITERS[writer](x, w, saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
    overwritten = 2 * leaf
    WRITERS[writer](x, w, overwritten)
    assert not torch.autograd.grad(overwritten.sum(), leaf)[0].any()


class ForeignArray:
    """Stands for a CuPy or Numba array."""

    def __init__(self, tensor):
        self.tensor, self.__cuda_array_interface__ = tensor, tensor.__cuda_array_interface__


@needs_gpu
def test_functions_take_gpu_arrays_and_the_callers_stream():
    x, w = torch.randn(2, 3, 40, 50, device="cuda"), torch.randn(4, 3, 3, 5, device="cuda")
    want, f, stream = nn.functional.conv2d(wide(x), wide(w)), convolo.Function(x, w), torch.cuda.Stream()
    last = x.contiguous(memory_format=torch.channels_last)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        late = torch.zeros_like(x)
        torch.cuda._sleep(50_000_000)  # a call on any other stream would overtake the copy
        y = f(late.copy_(x))
    other_layout = f(last, stream=stream)
    stream.synchronize()
    close(y, want)
    close(other_layout, want)
    out = torch.zeros_like(y)
    convolo.Function(ForeignArray(x), ForeignArray(w))(ForeignArray(x), out=ForeignArray(out))
    close(out, want)
    close(convolo.Function.from_bytes(f.to_bytes(), on_gpu=True)(x), want)
    with pytest.raises(ValueError, match="pass `out`"):
        f(ForeignArray(x))
    with pytest.raises(ValueError, match="on the host"):
        f(x.cpu())
