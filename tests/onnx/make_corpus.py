"""Small PyTorch models of the kinds that people deploy. CASES[name]() returns (module, example inputs).

    python -m tests.onnx.make_corpus [NAME ...]

It needs PyTorch 2.10, and writes corpus/NAME_legacy.onnx, corpus/NAME_dynamo.onnx and corpus/index.json.

The weights are seeded, not trained. They are made to look trained: heavy tails, channels of unequal size,
and batch-norm statistics measured on the model's own samples.
"""

import functools
import json
import math
import os
import sys
import zlib
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

from tests.onnx import samples

CASES = {}
S = nn.Sequential


def normal(name, *shape, std=1):
    return {"name": name, "shape": list(shape), "dtype": "float32", "draw": "normal", "mean": 0, "std": std}


def uniform(name, *shape, low=0, high=1):
    return {"name": name, "shape": list(shape), "dtype": "float32", "draw": "uniform", "low": low, "high": high}


def integers(name, *shape, high, dtype="int64"):
    return {"name": name, "shape": list(shape), "dtype": dtype, "draw": "integers", "low": 0, "high": high}


def padding(name, *shape, dtype, kept):
    return {"name": name, "shape": list(shape), "dtype": dtype, "draw": "padding", "least": 3, "kept": kept}


class Net(nn.Module):
    """A module from a function and the parts that it uses. Tensors become buffers."""

    def __init__(self, run, **parts):
        super().__init__()
        self.run = run
        for name, part in parts.items():
            if isinstance(part, torch.Tensor) and not isinstance(part, nn.Parameter):
                self.register_buffer(name, part)
            else:
                setattr(self, name, nn.ModuleList(part) if isinstance(part, list) else part)

    def forward(self, *inputs):
        return self.run(self, *inputs)


def season(model, batches):
    norms = (nn.modules.batchnorm._NormBase, nn.LayerNorm, nn.GroupNorm, nn.RMSNorm)
    with torch.no_grad():
        for m in model.modules():
            for name, p in m.named_parameters(recurse=False):
                if getattr(p, "fixed", False) or not isinstance(m, norms) and not ("weight" in name or "bias" in name):
                    continue
                if "bias" in name:
                    p.normal_(0, 0.3 if isinstance(m, norms) else 0.1)
                elif isinstance(m, norms):
                    p.normal_(-0.2, 0.4).exp_()
                elif isinstance(m, nn.PReLU):
                    p.normal_(0.15, 0.2)
                else:
                    fan = p[0].numel() if not isinstance(m, nn.Embedding) else 2
                    gain = 0.6 if isinstance(m, (nn.RNNBase, nn.RNNCellBase)) else 0.85
                    rows = torch.randn(p.shape[0], *[1] * (p.dim() - 1)).mul(0.35).exp()
                    p.copy_(torch.distributions.StudentT(6.0).sample(p.shape) * rows * gain / math.sqrt(fan))
        model.eval()
        measured = [m for m in model.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
        for m in measured:
            m.momentum = None
            m.train()
        if measured:
            model(*[x.flatten(0, 1) for x in batches])
        for m in measured:
            m.momentum = 0.1
    return model.eval()


def case(*inputs, legacy, dynamo=18, **options):
    """`legacy` and `dynamo` are the opsets. Options: outputs, dynamic ({input: {axis: name}}), external."""

    def register(build):
        @functools.wraps(build)
        def make():
            torch.manual_seed(zlib.crc32(build.__name__.encode()))
            batches = [
                torch.from_numpy(x)
                for x in samples.draw({"seed": build.__name__, "inputs": inputs}, "statistics", 32).values()
            ]
            return season(build(), batches), tuple(x[0].clone() for x in batches)

        make.inputs, make.opsets, make.options = list(inputs), {"legacy": legacy, "dynamo": dynamo}, options
        CASES[build.__name__] = make
        return make

    return register


def cba(i, o, k=3, s=1, g=1, act=nn.ReLU, d=1):
    return S(nn.Conv2d(i, o, k, s, d * (k // 2), d, g, bias=False), nn.BatchNorm2d(o), act() if act else nn.Identity())


def residual(*layers):
    return Net(lambda m, x: x + m.f(x), f=S(*layers))


def head(c, n=10):
    return S(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.2), nn.Linear(c, n))


def excite(c, r, act, gate):
    return Net(
        lambda m, x: x * m.f(x), f=S(nn.AdaptiveAvgPool2d(1), nn.Conv2d(c, r, 1), act(), nn.Conv2d(r, c, 1), gate())
    )


def inverted(i, e, o, k, s, act, *middle):
    layers = (cba(i, e, 1, act=act), cba(e, e, k, s, e, act), *middle, cba(e, o, 1, act=None))
    return residual(*layers) if s == 1 and i == o else S(*layers)


def fn(f):
    return Net(lambda m, x: f(x))


def mlp(c, h, act=nn.GELU):
    return S(nn.Linear(c, h), act(), nn.Linear(h, c))


def param(*shape, std):
    return nn.Parameter(torch.randn(*shape) * std)


IMAGE, SMALL, UNIT = normal("image", 1, 3, 32, 32), normal("image", 1, 3, 16, 20), uniform("image", 1, 3, 16, 16)


# Classifiers


@case(IMAGE, legacy=11)
def resnet():
    down = Net(
        lambda m, x: F.relu(m.a(x) + m.b(x)),
        a=S(cba(12, 24, 3, 2), cba(24, 24, act=None)),
        b=cba(12, 24, 1, 2, act=None),
    )
    return S(
        cba(3, 12, 7, 2), nn.MaxPool2d(3, 2, 1), residual(cba(12, 12), cba(12, 12, act=None)), nn.ReLU(), down, head(24)
    )


@case(IMAGE, legacy=12)
def mobilenet_v2():
    return S(
        cba(3, 8, 3, 2, act=nn.ReLU6),
        inverted(8, 32, 12, 3, 2, nn.ReLU6),
        inverted(12, 48, 12, 3, 1, nn.ReLU6),
        cba(12, 48, 1, act=nn.ReLU6),
        head(48),
    )


@case(IMAGE, legacy=13, dynamo=20)
def mobilenet_v3():
    def se(c):
        return excite(c, 8, nn.ReLU, nn.Hardsigmoid)

    return S(
        cba(3, 8, 3, 2, act=nn.Hardswish),
        inverted(8, 32, 16, 5, 2, nn.Hardswish, se(32)),
        inverted(16, 48, 16, 5, 1, nn.Hardswish, se(48)),
        head(16, 32),
        nn.Hardswish(),
        nn.Linear(32, 10),
    )


def shufflenet():
    def unit(m, x):
        a, b = x.chunk(2, 1)
        x = torch.cat((a, m.f(b)), 1)
        n, c, h, w = x.shape
        return x.view(n, 2, c // 2, h, w).transpose(1, 2).contiguous().view(n, c, h, w)

    def block():
        return Net(unit, f=S(cba(12, 12, 1), cba(12, 12, 3, 1, 12, None), cba(12, 12, 1)))

    return S(cba(3, 24, 3, 2), block(), block(), fn(lambda x: x.mean((2, 3))), nn.Linear(24, 10))

    def run(m, x):
        y = F.gelu(m.up(m.norm(m.dw(x).permute(0, 2, 3, 1))))
        g = torch.norm(y, p=2, dim=(1, 2), keepdim=True)
        y = y + m.gamma * (y * (g / (g.mean(-1, keepdim=True) + 1e-6)))
        return x + (m.scale * m.down(y)).permute(0, 3, 1, 2)

    def block():
        return Net(
            run,
            dw=nn.Conv2d(16, 16, 7, padding=3, groups=16),
            norm=nn.LayerNorm(16, 1e-6),
            up=nn.Linear(16, 48),
            down=nn.Linear(48, 16),
            gamma=param(48, std=0.3),
            scale=param(16, std=0.5),
        )

    return S(nn.Conv2d(3, 16, 4, 4), block(), block(), head(16))


@case(IMAGE, legacy=14, dynamo=23)
def vit():
    def attend(m, x):
        n, t, c = x.shape
        q, k, v = m.qkv(x).reshape(n, t, 3, 4, c // 4).permute(2, 0, 3, 1, 4).unbind(0)
        return m.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(n, t, c))

    def run(m, x):
        x = m.patch(x).flatten(2).transpose(1, 2)
        return m.out(m.blocks(torch.cat((m.token.expand(x.shape[0], -1, -1), x), 1) + m.place)[:, 0])

    def block():
        return S(
            residual(nn.LayerNorm(24), Net(attend, qkv=nn.Linear(24, 72), out=nn.Linear(24, 24))),
            residual(nn.LayerNorm(24), mlp(24, 48)),
        )

    return Net(
        run,
        patch=nn.Conv2d(3, 24, 8, 8),
        token=param(1, 1, 24, std=0.3),
        place=param(1, 17, 24, std=0.3),
        blocks=S(block(), block(), nn.LayerNorm(24)),
        out=nn.Linear(24, 10),
    )


def lenet_flatten():
    return S(
        nn.Conv2d(1, 6, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 12, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        fn(lambda x: x.view(x.size(0), -1)),
        nn.Linear(192, 32),
        nn.BatchNorm1d(32),
        nn.ReLU(),
        nn.Linear(32, 10),
        nn.LogSoftmax(1),
    )

    def run(m, x):
        p = m.f((x.permute(0, 3, 1, 2).float() / 255 - m.centre) / m.spread).softmax(1)
        return (p, *p.topk(3))

    return Net(
        run,
        centre=torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1),
        spread=torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1),
        f=S(cba(3, 8, 3, 2), cba(8, 16, 3, 2), head(16)),
    )


# Detectors


@case(uniform("images", 1, 3, 64, 64), legacy=17, dynamo=20)
def yolov8_dfl():
    c = functools.partial(cba, act=nn.SiLU)

    def c2f(m, x):
        parts = list(m.a(x).chunk(2, 1))
        return m.b(torch.cat(parts + [m.f(parts[-1])], 1))

    def sppf(m, x):
        parts = [m.a(x)]
        for _ in range(3):
            parts.append(F.max_pool2d(parts[-1], 5, 1, 2))
        return m.b(torch.cat(parts, 1))

    def run(m, x):
        p3 = m.stem(x)
        p4 = m.down(p3)
        p3 = m.neck(torch.cat((F.interpolate(p4, scale_factor=2.0), p3), 1))
        n = x.shape[0]
        box, scores = torch.cat(
            [torch.cat((b(p), s(p)), 1).view(n, 68, -1) for p, b, s in zip((p3, p4), m.box, m.cls)], 2
        ).split((64, 4), 1)
        near, far = m.dfl(box.view(n, 4, 16, -1).transpose(2, 1).softmax(1)).view(n, 4, -1).chunk(2, 1)
        near, far = m.anchors - near, m.anchors + far
        return torch.cat((torch.cat(((near + far) / 2, far - near), 1) * m.strides, scores.sigmoid()), 1)

    dfl = nn.Conv2d(16, 1, 1, bias=False)
    dfl.weight.data, dfl.weight.fixed = torch.arange(16.0).view(1, 16, 1, 1), True

    def grid(k):
        return torch.cartesian_prod(torch.arange(k), torch.arange(k)).flip(1) + 0.5

    cls = [S(c(16, 8, 1), nn.Conv2d(8, 4, 1)) for _ in range(2)]
    for s in cls:
        s[1].bias.data, s[1].bias.fixed = torch.full((4,), -3.0), True
    return Net(
        run,
        stem=S(
            c(3, 8, 3, 2),
            c(8, 8, 3, 2),
            c(8, 16, 3, 2),
            Net(c2f, a=c(16, 16, 1), f=residual(c(8, 8), c(8, 8)), b=c(24, 16, 1)),
        ),
        down=S(c(16, 16, 3, 2), Net(sppf, a=c(16, 8, 1), b=c(32, 16, 1))),
        neck=c(32, 16, 1),
        box=[S(c(16, 8, 1), nn.Conv2d(8, 64, 1)) for _ in range(2)],
        cls=cls,
        dfl=dfl,
        anchors=torch.cat((grid(8), grid(4))).T[None].contiguous(),
        strides=torch.tensor([8.0] * 64 + [16.0] * 16)[None],
    )


@case(uniform("images", 1, 3, 32, 32), legacy=11)
def yolov5_focus_inplace():
    def run(m, x):
        x = m.f(torch.cat([x[..., i::2, j::2] for j in (0, 1) for i in (0, 1)], 1))
        y = x.view(-1, 3, 7, 8, 8).permute(0, 1, 3, 4, 2).contiguous().sigmoid().clone()
        y[..., 0:2] = (y[..., 0:2] * 2 - 0.5 + m.grid) * 4
        y[..., 2:4] = (y[..., 2:4] * 2) ** 2 * m.anchors
        return y.view(-1, 192, 7)

    return Net(
        run,
        f=S(cba(12, 16, act=lambda: nn.LeakyReLU(0.1)), cba(16, 16, 3, 2, act=nn.Mish), nn.Conv2d(16, 21, 1)),
        grid=torch.cartesian_prod(torch.arange(8.0), torch.arange(8.0)).flip(1).view(1, 1, 8, 8, 2),
        anchors=torch.tensor([3.0, 4, 6, 9, 12, 8]).view(1, 3, 1, 1, 2),
    )


# Pictures to pictures


@case(UNIT, legacy=13)
def unet_transposed():
    def run(m, x):
        a = m.a(x)
        b = m.b(F.max_pool2d(a, 2))
        b = m.d(torch.cat((m.up1(m.c(F.max_pool2d(b, 2))), b), 1))
        return m.out(torch.cat((m.up2(b), a), 1)).sigmoid()

    return Net(
        run,
        a=cba(3, 8),
        b=cba(8, 12),
        c=cba(12, 16),
        up1=nn.ConvTranspose2d(16, 12, 2, 2),
        d=cba(24, 12),
        up2=S(nn.ConvTranspose2d(12, 8, 3, 2, 1, 1), nn.BatchNorm2d(8), nn.ReLU()),
        out=nn.Conv2d(16, 1, 1),
    )


@case(normal("noise", 1, 16, 1, 1), legacy=11)
def dcgan_transposed():
    return S(
        nn.ConvTranspose2d(16, 16, 4),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.ConvTranspose2d(16, 16, 4, 2, 1, groups=16),
        nn.ReLU(),
        nn.ConvTranspose2d(16, 3, 4, 2, 1),
        nn.Tanh(),
    )


def upsampler(*ways):
    return S(cba(3, 8, 3, 2), *[layer for way in ways for layer in (nn.Upsample(**way), cba(8, 8))], nn.Conv2d(8, 2, 1))


@case(SMALL, legacy=11)
def upsample_nearest():
    return upsampler(dict(scale_factor=2), dict(size=(23, 27)))


@case(SMALL, legacy=None, dynamo=19)
def upsample_nearest_exact():
    return upsampler(dict(size=(13, 23), mode="nearest-exact"))


@case(SMALL, legacy=13, dynamo=19)
def upsample_bilinear():
    return upsampler(
        dict(scale_factor=2, mode="bilinear"),
        dict(size=(11, 27), mode="bilinear"),
        dict(scale_factor=1.5, mode="bilinear"),
    )


def upsample_bicubic():
    return upsampler(dict(scale_factor=2, mode="bicubic"))


@case(IMAGE, legacy=13, outputs=["logits", "labels"])
def deeplab_aspp():
    def run(m, x):
        y = m.stem(x)
        whole = F.interpolate(m.pool(y), size=y.shape[-2:], mode="bilinear")
        y = F.interpolate(m.out(torch.cat([b(y) for b in m.branches] + [whole], 1)), size=x.shape[-2:], mode="bilinear")
        return y, y.argmax(1)

    return Net(
        run,
        stem=S(cba(3, 8, 3, 2), cba(8, 16, 3, 2, d=2)),
        branches=[cba(16, 8, 1), cba(16, 8, d=2), cba(16, 8, d=4)],
        pool=S(nn.AdaptiveAvgPool2d(1), cba(16, 8, 1)),
        out=S(cba(32, 16, 1), nn.Conv2d(16, 5, 1)),
    )


@case(UNIT, legacy=11)
def pixel_shuffle():
    return Net(
        lambda m, x: (m.f(x) + F.interpolate(x, scale_factor=2.0)).clamp(0, 1),
        f=S(
            nn.PixelUnshuffle(2),
            nn.Conv2d(12, 16, 3, padding=1),
            nn.PReLU(),
            nn.Conv2d(16, 32, 3, padding=1),
            nn.PixelShuffle(2),
            nn.LeakyReLU(0.2),
            nn.Conv2d(8, 12, 3, padding=1),
            nn.PixelShuffle(2),
            fn(lambda x: x * 0.2),
        ),
    )


def pad_modes():
    return S(
        nn.Conv2d(3, 8, 3, padding=1, padding_mode="replicate"),
        nn.ELU(),
        nn.Conv2d(8, 8, 5, padding=2, padding_mode="circular"),
        nn.Softplus(),
        nn.ConstantPad2d((2, 0, -1, 1), 0.5),
        nn.Conv2d(8, 4, (2, 4), padding="same"),
    )


@case(normal("latent", 1, 4, 8, 8), uniform("step", 1, high=1000), legacy=17, dynamo=21)
def diffusion_groupnorm():
    def run(m, x, t):
        angles = t[:, None] * m.rates
        x = m.a(x)
        return m.c(x + m.b(x) + m.time(torch.cat((angles.sin(), angles.cos()), 1))[:, :, None, None])

    def block(o):
        return S(nn.GroupNorm(4, 16), nn.SiLU(), nn.Conv2d(16, o, 3, padding=1))

    return Net(
        run,
        a=nn.Conv2d(4, 16, 3, padding=1),
        b=block(16),
        c=block(4),
        time=mlp(16, 32, nn.SiLU),
        rates=torch.exp(-torch.arange(8) * math.log(1e4) / 8),
    )


@case(UNIT, legacy=16, dynamo=20)
def grid_sample_warp():
    at = torch.linspace(-1, 1, 16)
    return Net(
        lambda m, x: F.grid_sample(m.g(x), m.grid + 0.1 * m.f(x).permute(0, 2, 3, 1), align_corners=True),
        f=S(cba(3, 8), nn.Conv2d(8, 2, 3, padding=1), nn.Tanh()),
        g=cba(3, 4),
        grid=torch.cartesian_prod(at, at).flip(1).view(1, 16, 16, 2),
    )


# Pools


@case(normal("image", 1, 3, 30, 34), legacy=12, dynamo=22)
def pool_ceil_mode():
    return S(
        nn.Conv2d(3, 8, 3),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        cba(8, 8, 2),
        nn.AvgPool2d(2, 2, ceil_mode=True),
        cba(8, 8, 1, act=None),
        nn.MaxPool2d(3, 2, 1, ceil_mode=True),
    )


def pool_adaptive():
    def pools(x):
        return torch.cat([F.adaptive_avg_pool2d(x, k).flatten(1) for k in (1, 2, 3, (1, 6))], 1)

    return S(cba(3, 8, 3, 2), fn(pools), nn.Linear(160, 10))


@case(normal("image", 1, 3, 20, 20), legacy=17)
def pool_adaptive_uneven():
    return S(cba(3, 8, 3, 2), nn.AdaptiveAvgPool2d(3), nn.Flatten(), nn.Linear(72, 10))

    # Sound, series and video

    return S(
        nn.Conv3d(3, 8, 3, (1, 2, 2), 1),
        nn.BatchNorm3d(8),
        nn.ReLU(),
        nn.MaxPool3d(2),
        nn.Conv3d(8, 16, (3, 1, 1), padding=(1, 0, 0)),
        nn.ReLU(),
        nn.AdaptiveAvgPool3d(1),
        nn.Flatten(),
        nn.Linear(16, 6),
    )


def lstm_state():
    def run(m, x, h, c):
        y, (h, c) = m.rnn(x, (h, c))
        return m.out(y), h, c

    return Net(run, rnn=nn.LSTM(8, 16, batch_first=True), out=nn.Linear(16, 4))


def gru_bidirectional_state():
    return Net(lambda m, x, h: m.rnn(x, h), rnn=nn.GRU(8, 12, batch_first=True, bidirectional=True))


@case(uniform("line", 1, 1, 8, 32), legacy=17)
def crnn_bilstm():
    return Net(
        lambda m, x: m.out(m.rnn(m.f(x).flatten(1, 2).permute(2, 0, 1))[0]).log_softmax(2),
        f=S(cba(1, 8), nn.MaxPool2d(2), cba(8, 8), nn.MaxPool2d(2)),
        rnn=nn.LSTM(16, 12, bidirectional=True),
        out=nn.Linear(24, 11),
    )


# Text and tables


@case(normal("x", 1, 10, 24), padding("padded", 1, 10, dtype="bool", kept=0), legacy=14)
def transformer_encoder_mask():
    layer = nn.TransformerEncoderLayer(24, 4, 48, batch_first=True)
    return Net(
        lambda m, x, mask: m.f(x, src_key_padding_mask=mask),
        f=nn.TransformerEncoder(layer, 2, enable_nested_tensor=False),
    )


@case(
    integers("input_ids", 1, 12, high=99), padding("attention_mask", 1, 12, dtype="int64", kept=1), legacy=17, dynamo=20
)
def bert_embeddings():
    def run(m, ids, mask):
        x = m.n0(m.words(ids) + m.places(torch.arange(ids.shape[1])))
        q, k, v = (f(x).view(x.shape[0], -1, 2, 12).transpose(1, 2) for f in m.qkv)
        scores = (
            q @ k.transpose(2, 3) / math.sqrt(12) + (1.0 - mask[:, None, None].float()) * torch.finfo(torch.float32).min
        )
        x = m.n1(x + m.o((scores.softmax(-1) @ v).transpose(1, 2).flatten(2)))
        x, kept = m.n2(x + m.mlp(x)), mask[..., None].float()
        return m.out((x * kept).sum(1) / kept.sum(1).clamp(min=1e-9))

    return Net(
        run,
        words=nn.Embedding(100, 24),
        places=nn.Embedding(12, 24),
        qkv=[nn.Linear(24, 24) for _ in range(3)],
        o=nn.Linear(24, 24),
        mlp=mlp(24, 48),
        out=nn.Linear(24, 4),
        **{f"n{i}": nn.LayerNorm(24, 1e-12) for i in range(3)},
    )


@case(integers("tokens", 1, 8, high=63), legacy=18, dynamo=23)
def llama_rmsnorm_rope():
    def turn(m, x):
        return x * m.cos + torch.cat((-x[..., 4:], x[..., :4]), -1) * m.sin

    def run(m, ids):
        x = m.words(ids)
        y = m.n0(x)
        q, k, v = (f(y).view(1, 8, -1, 8).transpose(1, 2) for f in m.qkv)
        y = F.scaled_dot_product_attention(
            turn(m, q), turn(m, k).repeat_interleave(2, 1), v.repeat_interleave(2, 1), is_causal=True
        )
        x = x + m.o(y.transpose(1, 2).reshape(1, 8, 32))
        y = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        return F.linear(x + m.down(F.silu(m.gate(y)) * m.up(y)), m.words.weight)

    angles = (torch.arange(8.0)[:, None] * 1e4 ** (-torch.arange(4) / 4)).repeat(1, 2)
    line = functools.partial(nn.Linear, bias=False)
    by_hand = Net(
        lambda m, x: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * m.gain,
        gain=nn.Parameter(torch.rand(32) + 0.5),
    )
    return Net(
        run,
        words=nn.Embedding(64, 32),
        n0=by_hand,
        qkv=[line(32, 32), line(32, 16), line(32, 16)],
        o=line(32, 32),
        gate=line(32, 48),
        up=line(32, 48),
        down=line(48, 32),
        cos=angles.cos(),
        sin=angles.sin(),
    )


@case(normal("x", 1, 6, 16), legacy=None, dynamo=23)
def rmsnorm_module():
    return S(
        nn.Linear(16, 32),
        residual(nn.RMSNorm(32, 1e-6), mlp(32, 48, lambda: nn.GELU("tanh"))),
        nn.RMSNorm(32, 1e-6),
        nn.Linear(32, 8),
    )


# Ways to export


@case(normal("image", 2, 3, 16, 16), legacy=13, dynamic={"image": {0: "batch"}})
def dynamic_batch():
    return S(cba(3, 8, 3, 2), cba(8, 8, 3, 2), fn(lambda x: x.view(x.size(0), -1)), nn.Linear(128, 10))


def external_weights():
    return S(cba(3, 16, 3, 2), cba(16, 32, 3, 2), head(32))


NOTES = {
    "pool_ceil_mode_legacy.onnx": {
        "judge_by": "pool_ceil_mode_dynamo.onnx",
        "note": "below opset 19, ONNX Runtime counts a ceil_mode window's overhang in an average and PyTorch does not",
    },
    "pixel_shuffle_dynamo.onnx": {
        "note": "the exporter's SpaceToDepth has another channel order than PixelUnshuffle; the file is valid, "
        "so judge by the file"
    },
}


def fold_norms(model):
    """onnxscript 0.5.6 names a folded bias after the convolution's input, so two bias-free convolutions that read one
    tensor get one bias, and the file is silently wrong. Folding here first avoids that."""
    for m in model.modules():
        if isinstance(m, S) and len(m) > 1 and isinstance(m[0], nn.Conv2d) and isinstance(m[1], nn.BatchNorm2d):
            m[0], m[1] = nn.utils.fuse_conv_bn_eval(m[0], m[1]), nn.Identity()
    return model.eval()


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def export(name, exporter, folder):
    import onnx
    import onnxruntime

    make = CASES[name]
    model, example = make()
    path, options, dynamo = os.path.join(folder, f"{name}_{exporter}.onnx"), make.options, exporter == "dynamo"
    names, more = [i["name"] for i in make.inputs], {}
    if "dynamic" in options and dynamo:
        shapes = tuple(options["dynamic"].get(n) for n in names)
        more["dynamic_shapes"] = (shapes,) if isinstance(model, Net) else shapes
    elif "dynamic" in options:
        more["dynamic_axes"] = options["dynamic"]
    if dynamo and name in ("resnet", "yolov8_dfl", "deeplab_aspp", "grid_sample_warp"):
        model = fold_norms(model)
    torch.backends.mha.set_fastpath_enabled(False)
    torch.onnx.export(
        model,
        example,
        path,
        dynamo=dynamo,
        opset_version=make.opsets[exporter] or 20,
        input_names=names,
        output_names=options.get("outputs", ["output"]),
        external_data=bool(options.get("external")),
        verbose=False,
        **more,
    )
    proto = onnx.load(path, load_external_data=False)
    for node in all_nodes(
        proto.graph
    ):  # stack traces name this machine's paths; the other notes go only if the file is too large
        kept = [
            (p.key, p.value)
            for p in node.metadata_props
            if "stack_trace" not in p.key and os.path.getsize(path) < 150_000
        ]
        del node.metadata_props[:]
        for key, value in kept:
            node.metadata_props.add(key=key, value=value)
    if options.get("external") and not dynamo:  # the legacy exporter does this only above 2 GB
        if os.path.exists(path + ".data"):
            os.remove(path + ".data")
        onnx.save(proto, path, save_as_external_data=True, location=os.path.basename(path) + ".data")
    else:
        with open(path, "wb") as file:
            file.write(proto.SerializeToString())
    entry = {
        "seed": name,
        "count": 128,
        "exporter": exporter,
        "opset": next(o.version for o in proto.opset_import if not o.domain),
        "ir_version": proto.ir_version,
        "bytes": os.path.getsize(path),
        "inputs": make.inputs,
        "outputs": [o.name for o in proto.graph.output],
    }
    if "dynamic" in options:
        entry["dynamic_axes"] = options["dynamic"]
    entry.update(NOTES.get(os.path.basename(path), {}))
    if options.get("external"):
        entry["external_data"] = os.path.basename(path) + ".data"
    try:
        onnx.checker.check_model(path)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = 1, 4
        got = onnxruntime.InferenceSession(path, settings).run(None, {n: x.numpy() for n, x in zip(names, example)})
        with torch.no_grad():
            want = model(*example)
        entry["db_from_pytorch"] = round(
            min(samples.snr_db(w.numpy(), g) for w, g in zip(want if isinstance(want, tuple) else (want,), got)), 1
        )
    except Exception as error:
        entry["float_error"] = str(error)[:300]
    return entry


if __name__ == "__main__":
    import logging
    import time
    import warnings

    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "corpus")

    def load(f):
        path = Path(folder, f)
        return json.loads(path.read_text()) if path.exists() else {}

    index, refused = load("index.json"), load("not_exported.json")
    for exporter in ("legacy", "dynamo"):
        for name in sys.argv[1:] or CASES:
            file, start = f"{name}_{exporter}.onnx", time.process_time()
            index.pop(file, None), refused.pop(file, None)
            try:
                index[file] = e = export(name, exporter, folder)
                print(
                    file,
                    e["opset"],
                    e["bytes"],
                    e.get("db_from_pytorch", e.get("float_error")),
                    f"{time.process_time() - start:.1f}s",
                    flush=True,
                )
            except Exception as error:
                while error.__cause__:
                    error = error.__cause__
                refused[file] = f"{type(error).__name__}: {str(error)[:200]}"
                print(file, "FAILED", refused[file], flush=True)
            for f, table in (("index.json", index), ("not_exported.json", refused)):
                with open(os.path.join(folder, f + ".new"), "w") as out:
                    out.write(
                        "{\n"
                        + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(table.items()))
                        + "\n}\n"
                    )
                os.replace(os.path.join(folder, f + ".new"), os.path.join(folder, f))
