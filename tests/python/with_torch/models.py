"""A small Llama block and a small BERT layer, written as their usual implementations are."""

import math

import torch
from torch import nn
from torch.nn import functional

WIDTH, HEADS = 64, 4


def split_heads(x, heads):
    return x.view(*x.shape[:2], heads, -1).transpose(1, 2)


def join_heads(x):
    return x.transpose(1, 2).reshape(x.shape[0], x.shape[2], -1)


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


class RmsNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(1 + torch.randn(WIDTH) / 8)
        self.eps = 1e-6

    def forward(self, x):
        h = wide(x)
        return self.weight * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + self.eps)).to(x.dtype)


def rotate(x, cos, sin):
    half = x.shape[-1] // 2
    return x * cos + torch.cat((-x[..., half:], x[..., :half]), dim=-1) * sin


class LlamaBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_norm, self.mlp_norm = RmsNorm(), RmsNorm()
        self.q, self.o = nn.Linear(WIDTH, WIDTH, bias=False), nn.Linear(WIDTH, WIDTH, bias=False)
        self.k, self.v = nn.Linear(WIDTH, WIDTH // 2, bias=False), nn.Linear(WIDTH, WIDTH // 2, bias=False)
        self.gate, self.up = nn.Linear(WIDTH, 176, bias=False), nn.Linear(WIDTH, 176, bias=False)
        self.down = nn.Linear(176, WIDTH, bias=False)

    def forward(self, x):
        head, kind = WIDTH // HEADS, {"dtype": wide(x).dtype, "device": x.device}
        angles = torch.arange(x.shape[1], **kind)[:, None] / 10000 ** (torch.arange(0, head, 2, **kind) / head)
        angles = torch.cat((angles, angles), dim=-1)
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        h = self.attention_norm(x)
        q = rotate(split_heads(self.q(h), HEADS), cos, sin)
        k = rotate(split_heads(self.k(h), HEADS // 2), cos, sin).repeat_interleave(2, dim=1)
        v = split_heads(self.v(h), HEADS // 2).repeat_interleave(2, dim=1)
        x = x + self.o(join_heads(functional.scaled_dot_product_attention(q, k, v, is_causal=True)))
        h = self.mlp_norm(x)
        return x + self.down(functional.silu(self.gate(h)) * self.up(h))


class BertLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.o = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.attention_norm, self.mlp_norm = nn.LayerNorm(WIDTH, eps=1e-12), nn.LayerNorm(WIDTH, eps=1e-12)
        for norm in (self.attention_norm, self.mlp_norm):
            nn.init.normal_(norm.weight, 1, 1 / 8)
            nn.init.normal_(norm.bias, 0, 1 / 8)

    def forward(self, x, is_padding):
        q, k, v = (split_heads(part, HEADS) for part in self.qkv(x).chunk(3, dim=-1))
        scores = q @ k.transpose(-1, -2) / math.sqrt(WIDTH // HEADS)
        weights = scores.masked_fill(is_padding[:, None, None, :], torch.finfo(x.dtype).min).softmax(-1)
        x = self.attention_norm(x + self.o(join_heads(weights @ v)))
        return self.mlp_norm(x + self.down(functional.gelu(self.up(x))))
