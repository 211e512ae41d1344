"""The back end of torch.compile, against the same models run eagerly."""

import copy
import gc
import subprocess
import sys
import weakref

import pytest

import convolo

torch = pytest.importorskip("torch")
from torch_support import operators_run_by  # noqa: E402

import convolo.torch  # noqa: E402

nn, functional = torch.nn, torch.nn.functional
FROZEN = {"freeze": True}


@pytest.fixture(autouse=True)
def inference():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


def compiled(model, options=None, **keywords):
    return torch.compile(model, backend="convolo", options=options, fullgraph=True, **keywords)


def assert_same(got, want, tolerance=1e-4):
    torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, check_stride=True)


def norm(channels, kind=nn.BatchNorm2d):
    layer = kind(channels).eval()
    for tensor in layer.weight, layer.bias, layer.running_mean, layer.running_var:
        tensor.uniform_(0.5, 1.5)
    return layer


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.branch = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, padding=1),
            norm(outputs),
            nn.ReLU(True),
            nn.Conv2d(outputs, outputs, 1),
            norm(outputs),
        )
        self.shortcut = (
            nn.Identity() if inputs == outputs else nn.Sequential(nn.Conv2d(inputs, outputs, 1), norm(outputs))
        )

    def forward(self, x):
        y = self.branch(x)
        y += self.shortcut(x)
        return y.relu_()


class Standardised(nn.Conv2d):
    def forward(self, x):
        weight = functional.batch_norm(self.weight.view(1, self.out_channels, -1), None, None, training=True)
        return functional.conv2d(x, weight.reshape_as(self.weight) / 8, self.bias)


class Affine(nn.Module):
    """A batch norm by hand, as detectors have."""

    def __init__(self, channels):
        super().__init__()
        self.register_buffer("variance", torch.rand(channels) + 1)
        self.shift = nn.Parameter(torch.randn(channels, 1, 1))

    def forward(self, x):
        return (x * self.variance.reshape(1, -1, 1, 1).rsqrt() - self.shift) / 2 + 1


def network():
    return nn.Sequential(
        *(nn.ZeroPad2d((1, 0, 2, 0)), nn.Conv2d(3, 8, 3, 2, 1), norm(8), nn.ReLU6()),
        *(Block(8, 16), Block(16, 16)),
        *(nn.ReflectionPad2d(2), nn.Conv2d(16, 16, 5, groups=16), nn.Dropout(), nn.SiLU(True)),
        *(nn.ConvTranspose2d(16, 12, 2, 2, groups=2), norm(12), nn.LeakyReLU(0.2)),
        *(Standardised(12, 8, 1), Affine(8), nn.GELU(), nn.Hardtanh(-0.1, 2)),
        *(convolo.torch.Conv2d(8, 4, 3, padding="same", padding_mode="symmetric"), nn.Tanh()),
    ).eval()


@pytest.mark.parametrize("options", [None, FROZEN])
def test_a_whole_network_becomes_calls_of_the_library(options):
    model, x = network(), torch.randn(2, 3, 14, 12)
    ours = compiled(model, options)
    assert_same(ours(x), model(x))
    assert {name for name in operators_run_by(lambda: ours(x)) if name.islower()} <= {
        "new_empty_strided",
        "empty_strided",
    }


@pytest.mark.parametrize("dynamic", [None, True])
def test_new_shapes_and_their_graphs_share_the_packings(dynamic, packings):
    model = nn.Sequential(Block(3, 16), nn.MaxPool2d(2), Block(16, 16), nn.LeakyReLU(0.3)).eval()
    ours = compiled(model, FROZEN, dynamic=dynamic)
    for shape in (2, 3, 8, 8), (3, 3, 8, 8), (4, 3, 12, 10), (5, 3, 6, 14):
        x = torch.randn(shape)
        assert_same(ours(x), model(x))
    assert packings["made"] == 5
    assert "batch_norm" not in operators_run_by(lambda: ours(x))
    model[0].branch[1].eps = 0.5
    assert_same(ours(x), model(x))


def test_every_write_counts_and_freezing_skips_only_the_hidden_ones():
    model, x = Block(4, 8).eval(), torch.randn(1, 4, 6, 6)
    ours, frozen = compiled(model), compiled(model, FROZEN)
    before = frozen(x)
    for tensor in model.state_dict(keep_vars=True).values():
        if tensor.is_floating_point():
            for _ in range(5):  # or the weights would pass for restless, and not be packed
                ours(x)
            tensor.data.view(-1)[-1] += 0.5
            assert_same(ours(x), model(x))
    assert_same(frozen(x), before, 0)
    model.load_state_dict(Block(4, 8).state_dict())
    assert_same(frozen(x), model(x))


def test_models_that_share_a_graph_keep_their_own_weights_and_can_be_freed():
    models, x = [Block(4, 4).eval() for _ in range(2)], torch.randn(1, 4, 6, 6)
    for model in models * 2:
        assert_same(compiled(model, FROZEN)(x), model(x))
    weight = weakref.ref(model.branch[0].weight)
    del model, models
    gc.collect()
    assert weight() is None


def writes_its_input(self, x):
    y = self.a(x)
    x.mul_(2)
    return y + x


def writes_between(self, x):
    y, padded = self.a(x), functional.pad(x, (1, 1, 1, 1))
    x[:, 0] = 0
    return functional.conv2d(padded, self.b.weight), y.add_(self.b(y)).relu_(), y


def writes_through_a_view(self, x):
    y = self.a(x)
    y.view(-1)[::3] = 1
    y[:, 1].relu_()
    return self.b(y) + y


def reuses(self, x):
    y = self.a(x)
    z = self.b(y) + y
    return z.relu(), self.a(z) + y, y.flatten(1), self.b(z) + z


def views(self, x):
    y = functional.max_pool2d(self.a(x).relu(), 2)
    first, second = torch.cat([y, self.b(y)], 1).chunk(2, 1)
    pooled = functional.adaptive_avg_pool2d(y, 1)
    return first.permute(0, 2, 3, 1), second.contiguous().view(2, -1), y.view(2, -1), self.a(pooled), pooled


def excites(self, x):
    y = functional.silu(self.a(x))
    gated = y * functional.hardsigmoid(self.b(y.mean((2, -1), keepdim=True)))
    z = self.a(functional.leaky_relu(gated, 0.3)) + gated
    return self.b(z.tanh() - z.relu() * z), functional.adaptive_avg_pool2d(z, 1)


def pools(self, x):
    y = self.a(x)
    windows = [(2,), (3, 2, 1), ((2, 5), 1, (1, 2)), (2, 3, 1, (2, 1)), (1, 2), (3, 2, 0, 1, True), (2, 3, 1, 1, True)]
    return [self.b(functional.max_pool2d(y, *window)) for window in windows]


def joins(self, x):
    y, wide = self.a(x), self.wide
    z = self.b(y)
    inner = torch.cat([y, z.relu(), y], 1)
    summed = functional.conv2d(inner, self.narrow) + z
    outer = torch.cat([x, summed, inner, self.a(y)], dim=-3)
    return functional.conv2d(outer, wide), functional.conv2d(torch.cat([inner.sigmoid(), inner], 1), wide), z


def reshapes_in_place(self, x):
    return self.b(self.a(x).transpose_(2, 3)).unsqueeze_(0)


def broadcasts(self, x):
    return self.a(x) + x.mean(1, True), 1 - self.a(x), self.b(x).relu() + x, torch.add(self.b(x), x, alpha=2)


def odd_pads(self, x):
    pads = [((1, -1), {}), ((1, 1), {"value": 2.0}), ((1, 1, 0, 0, 0, 0, 1, 0), {}), ((2, 1), {})]
    return [self.a(functional.pad(x, pad, **keywords)) for pad, keywords in pads], self.a(
        functional.pad(x, (1,) * 4, "reflect")
    )


def computes_weights(self, x):
    return self.b(functional.conv2d(self.a(x), x[:, :, :3, :3].repeat(2, 1, 1, 1) / 4, padding="same"))


def other_spellings(self, x):
    y = torch.convolution(x, self.a.weight, None, [1], [0], [1], True, [0], 1)
    return (
        torch.ops.aten.conv2d.default(y, self.b.weight),
        self.a(x[0]),
        functional.conv1d(y.flatten(2), self.a.weight[..., 0]),
    )


def infinite_scale(self, x):
    return self.a(x) / 0


class Pair(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.a, self.b, self.run = nn.Conv2d(4, 4, 3, padding=1), nn.Conv2d(4, 4, 3, padding=1), forward

        self.narrow, self.wide = (nn.Parameter(torch.randn(4, channels, 1, 1)) for channels in (12, 24))

    def forward(self, x):
        return self.run(self, x)


TRICKS = [
    *(writes_its_input, writes_between, writes_through_a_view, reuses, views, excites, pools, joins, reshapes_in_place),
    *(broadcasts, odd_pads, computes_weights, other_spellings, infinite_scale),
]


@pytest.mark.parametrize("forward", TRICKS)
def test_writes_views_and_layouts_stay_as_they_are_eagerly(forward):
    model = Pair(forward)
    ours = compiled(model, FROZEN)
    for _ in range(2):
        x = torch.randn(2, 4, 6, 8)
        twin = x.clone()
        assert_same((ours(x), x), (model(twin), twin))
    assert "convolution" not in operators_run_by(lambda: ours(x))


def test_sequences_volumes_and_other_types():
    normalised = nn.utils.parametrizations.weight_norm(nn.Conv1d(8, 8, 5, padding=4, dilation=2))
    sound = nn.Sequential(nn.Conv1d(2, 8, 3), norm(8, nn.BatchNorm1d), normalised, nn.Sigmoid(), nn.GroupNorm(2, 8))
    for model, x, tolerance in [
        (sound, torch.randn(2, 2, 30), 1e-4),
        (
            nn.Sequential(nn.Conv3d(2, 4, 3), nn.Hardswish(), nn.Conv3d(4, 2, 1)).double(),
            torch.randn(1, 2, 4, 5, 6).double(),
            1e-12,
        ),
        (Block(4, 4).bfloat16(), torch.randn(1, 4, 6, 6).bfloat16(), 0.05),
    ]:
        assert_same(compiled(model.eval())(x), model(x), tolerance)
    model, x = Block(4, 8).eval(), torch.randn(1, 4, 6, 6)
    with torch.autocast("cpu"):
        assert_same(compiled(model)(x), model(x), 0.05)


def test_training_is_right():
    model = nn.Sequential(Block(3, 8).requires_grad_(False), nn.ReplicationPad2d(1), nn.Conv2d(8, 8, 3), Block(8, 8))
    model.train()[0].eval()
    twin, x = copy.deepcopy(model), torch.randn(4, 3, 6, 6)
    ours = compiled(model)
    for each in ours, twin:
        optimizer = torch.optim.SGD(each.parameters(), lr=0.1)
        for _ in range(3):
            with torch.enable_grad():
                optimizer.zero_grad()
                each(x).view(4, -1).square().mean().backward()
            optimizer.step()
    assert_same(model.state_dict(), twin.state_dict())
    assert_same(ours.eval()(x), twin.eval()(x))
    model.train()[0].eval()
    with torch.enable_grad():
        assert not {"convolution", "convolution_backward"} & operators_run_by(lambda: ours(x).sum().backward()).keys()


def test_tangents_pass_through():
    model, x, dual = Block(4, 4).eval(), torch.randn(1, 4, 6, 6), torch.autograd.forward_ad
    with dual.dual_level():
        x = dual.make_dual(x, torch.ones_like(x))
        assert_same(*(dual.unpack_dual(each(x)).tangent.contiguous() for each in (compiled(model), model)))


def test_options_are_checked_and_reach_the_library():
    model, x = nn.Conv2d(4, 4, 3), torch.randn(1, 4, 6, 6)
    with pytest.raises(RuntimeError, match="no option 'frozen'"):
        compiled(model, {"frozen": True})(x)
    with pytest.raises(ValueError, match="no algorithm's name"):
        compiled(model, {"algorithm": "abacus"})(x)


def test_the_entry_point_needs_no_import(tmp_path):
    (info := tmp_path / "convolo-0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: convolo\nVersion: 0\n")
    (info / "entry_points.txt").write_text(
        "[torch_dynamo_backends]\nconvolo = convolo.torch._compiler.backend:compile_graph\n"
    )
    script = "import sys, torch._dynamo as dynamo; sys.path += sys.argv[1:]; print(dynamo.lookup_backend('convolo'))"
    assert b"compile_graph" in subprocess.check_output([sys.executable, "-c", script, tmp_path])
