"""The paths that are not plain float32: bfloat16 on a CPU, quantization, and the room they need."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support import TINY, assert_within, observe_case, step_logits, tiny_config
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from onecanvas_ros import Engine, OneCanvasError
from onecanvas_ros.ingest.doctor import Report, examine_machine
from onecanvas_ros.model import attention, cpu_kernels, perplexity
from onecanvas_ros.model.cuda_graphs import Compiled
from onecanvas_ros.model.decoder import Decoder
from onecanvas_ros.model.hub import locate
from onecanvas_ros.model.loading import load_network
from onecanvas_ros.model.quantization import Int8, matrix, output_head
from onecanvas_ros.model.tokens import text_tokens

CASE = "situated_320x240"
CPU = torch.device("cpu")


@pytest.fixture
def any_bfloat16(monkeypatch):
    """Lets a CPU without the instructions emulate them."""
    cpu_kernels.packs_bfloat16()
    monkeypatch.setattr(cpu_kernels, "has_bfloat16", lambda: True)


def error_of(found, exact):
    return float((found.double() - exact).norm() / exact.norm())


@pytest.mark.parametrize("length", [40, 700])
def test_bfloat16_attention_is_as_exact_as_the_fused_kernel_at_large_scores(length):
    torch.manual_seed(0)
    query, cache = torch.randn(length, 4, 32), torch.randn(2, 2, length, 32)
    query[..., 0], cache[0, ..., 0] = 20, 20  # adds 70 to every score, as trained models do
    query, cache = query.bfloat16(), cache.bfloat16()

    def fused(dtype):
        parts = (each[None].to(dtype) for each in (query.transpose(0, 1), *cache))
        mixed = scaled_dot_product_attention(*parts, is_causal=True, enable_gqa=True)
        return mixed[0].transpose(0, 1).flatten(1)

    exact = fused(torch.float64)
    bias = torch.full((length, length), -torch.inf).triu(1).bfloat16()
    for found in (attention.causal(query, cache), attention.masked(query, cache, bias)):
        assert error_of(found, exact) < 3 * error_of(fused(torch.bfloat16), exact)


@pytest.mark.parametrize(("dtype", "most"), [(torch.float32, 1e-5), (torch.bfloat16, 0.01)])
def test_one_row_attends_to_what_its_bias_covers_and_allows(dtype, most):
    torch.manual_seed(0)
    query, cache = torch.randn(1, 6, 32).to(dtype), torch.randn(2, 2, 90, 32).to(dtype)
    cache[:, :, 70:] = torch.nan
    bias = torch.zeros(1, 70, dtype=dtype)
    bias[0, 50:60] = -torch.inf
    parts = (each[None].double() for each in (query.transpose(0, 1), *cache[:, :, :70]))
    exact = scaled_dot_product_attention(*parts, bias.double(), enable_gqa=True).flatten(1)

    assert error_of(attention.masked(query, cache, bias), exact) < most


def test_bfloat16_is_refused_on_a_cpu_that_would_emulate_it(monkeypatch):
    monkeypatch.setattr(cpu_kernels, "has_bfloat16", lambda: False)

    assert (
        Engine.from_config(tiny_config({"model.dtype": "auto"})).model.network.dtype.itemsize == 4
    )
    with pytest.raises(OneCanvasError, match=r"needs a CPU.*model\.dtype=auto"):
        Engine.from_config(tiny_config({"model.dtype": "bfloat16"}))
    load_network(locate(str(TINY)), CPU, torch.bfloat16)  # as an export does


@pytest.mark.parametrize("name", [CASE, "markers_320x240"])
def test_bfloat16_gives_the_golden_logits(name, any_bfloat16):
    engine = Engine.from_config(tiny_config({"model.dtype": "bfloat16"}))
    query, expected = observe_case(engine, name)

    assert_within(step_logits(engine, query)[1][0], expected["logits"], 0.3)


@pytest.mark.slow
def test_canvases_of_ever_new_lengths_do_not_grow_the_process():
    program = """
import psutil
from onecanvas_ros import Config, Engine
from onecanvas_ros.model.tokens import text_tokens
model = Engine.from_config(Config(model={"name": "demo", "device": "cpu"})).model
for length in range(40, 250):
    model.decoder.prefill(text_tokens(model.network, [7] * length, 0), lambda: None)
    print(psutil.Process().memory_info().rss)
"""
    fresh = {name: each for name, each in os.environ.items() if "CACHE_CAPACITY" not in name}
    sizes = subprocess.check_output([sys.executable, "-c", program], env=fresh).split()

    assert int(sizes[-1]) - int(sizes[130]) < 50e6  # by then the kernels' caches are full


@pytest.mark.parametrize("rows", [1, 70])
@pytest.mark.parametrize(("form", "most"), [("none", 0.005), ("int8", 0.015), ("nf4", 0.11)])
def test_each_form_of_a_matrix_multiplies_like_it(form, most, rows):
    if form == "nf4":
        pytest.importorskip("bitsandbytes", reason="needs bitsandbytes")
    torch.manual_seed(0)
    weight, inputs = torch.randn(192, 256).bfloat16(), torch.randn(rows, 256).bfloat16()

    assert error_of(matrix(weight, form)(inputs), inputs.double() @ weight.double().T) < most


def test_int8_on_a_cpu_rounds_as_on_a_gpu(monkeypatch):
    kernels = cpu_kernels.Int8Kernels(cpu_kernels.widened_int8)
    monkeypatch.setattr(cpu_kernels, "int8_kernels", lambda: kernels)
    monkeypatch.setattr(torch, "_int_mm", lambda a, b: a.int() @ b.int())  # which cannot saturate
    torch.manual_seed(0)
    weight, inputs = torch.randn(300, 96), torch.randn(5, 96)

    assert_within(matrix(weight, "int8")(inputs), Int8(weight)(inputs), 1e-4)


def missing(codes, scales):
    return torch.ops.quantized.a_call_that_was_removed(codes)


def wrong(codes, scales):
    return cpu_kernels.widened_int8(codes.clamp(-100, 100), scales)


@pytest.mark.parametrize("broken", [missing, wrong])
def test_a_missing_or_wrong_kernel_is_passed_over(broken, monkeypatch, caplog):
    monkeypatch.setattr(cpu_kernels, "int8_kernels", cpu_kernels.int8_kernels.__wrapped__)
    torch.manual_seed(0)
    weight, inputs = torch.randn(192, 256), torch.randn(70, 256)

    for name in ("fbgemm_int8", "convolved_int8", "onednn_int8"):
        monkeypatch.setattr(cpu_kernels, name, broken)
        assert error_of(matrix(weight, "int8")(inputs), inputs.double() @ weight.double().T) < 0.015
    assert "int8 saves memory but no time" in caplog.text


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86_64")
def test_int8_does_not_saturate_on_avx2_alone():
    program = """
import torch
from onecanvas_ros.model import cpu_kernels, quantization
assert cpu_kernels.int8_kernels().saturates and not cpu_kernels.has_bfloat16()
torch.manual_seed(0)
weight, inputs = torch.randn(64, 256), torch.randn(70, 256)
# The rotation spreads these over all channels, with one sign: every product is the largest.
weight[:8], inputs[:3] = 0, 0
weight[:8, ::64], inputs[:3, ::64] = 8, 8
for rows in (inputs[:3], inputs):
    exact = rows @ weight.T
    print(float((quantization.matrix(weight, "int8")(rows) - exact).norm() / exact.norm()))
"""
    caps = dict.fromkeys(("ONEDNN_MAX_CPU_ISA", "FBGEMM_ENABLE_INSTRUCTIONS"), "AVX2")
    capped = os.environ | caps | {"ATEN_CPU_CAPABILITY": "avx2"}

    errors = subprocess.check_output([sys.executable, "-c", program], env=capped).split()

    assert [float(each) < 0.015 for each in errors] == [True, True]


def test_the_int8_head_gives_the_likeliest_tokens_their_exact_logits():
    torch.manual_seed(0)
    stock, states = torch.nn.Linear(64, 1000, bias=False).requires_grad_(False), torch.randn(3, 64)

    found, exact = output_head(stock, "int8")(states), stock(states)

    assert_within(found.topk(10).values, exact.topk(10).values, 1e-5)
    assert 0 < error_of(found, exact) < 0.015


def test_int8_gives_a_lone_token_what_it_gives_one_of_two():
    network, _ = load_network(locate(str(TINY)), CPU, torch.float32, "int8")
    torch.manual_seed(0)
    for weight in network.requires_grad_(False).model.language_model.layers.parameters():
        if weight.ndim == 1:  # so that no two norms can be swapped unnoticed
            weight.data = torch.rand_like(weight) + 0.5
    decoder, states = Decoder(network, "int8"), []
    decoder.prefill(text_tokens(network, list(range(40)), 0), lambda: None)

    for ids in ([7], [7, 9]):
        decoder.rewind()
        states.append(decoder.extend(text_tokens(network, ids, 40), [0] * len(ids), lambda: None))

    assert error_of(states[0][0], states[1][0]) < 0.005


def test_int8_keeps_the_other_channels_beside_an_outlier():
    torch.manual_seed(0)
    weight, inputs = torch.randn(64, 256), torch.randn(8, 256)
    weight[:, 7], inputs[:, 7] = 0, 100  # unrotated, the rest would be rounded by 23%

    assert error_of(matrix(weight, "int8")(inputs), inputs.double() @ weight.double().T) < 0.1


@pytest.mark.parametrize(("form", "least"), [("int8", 0.99), ("nf4", 0.8)])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_quantized_model_stays_near_the_golden_logits_and_frees_its_weights(
    form, least, dtype, any_bfloat16
):
    if form == "nf4":
        pytest.importorskip("bitsandbytes", reason="needs bitsandbytes")
    engine = Engine.from_config(tiny_config({"model.quantization": form, "model.dtype": dtype}))
    query, expected = observe_case(engine, CASE)

    logits = step_logits(engine, query)[1][0]

    assert least < np.corrcoef(logits, expected["logits"])[0, 1] < 1 - 1e-6
    layers = engine.model.network.model.language_model.layers
    assert all(each.ndim == 1 for each in layers.parameters())


def test_text_layers_are_quantized_from_their_files_not_from_a_copy(tmp_path):
    folder = shutil.copytree(TINY, tmp_path / "model")
    network, _ = load_network(locate(str(folder)), CPU, torch.float32, "int8")

    lines = Path("/proc/self/maps").read_text().splitlines()
    mapped = [line.split()[0].split("-") for line in lines if str(folder) in line]
    for weight in network.model.language_model.layers.parameters():
        assert any(int(low, 16) <= weight.data_ptr() < int(high, 16) for low, high in mapped)


def test_fp8_is_refused_where_the_hardware_lacks_it():
    with pytest.raises(OneCanvasError, match=r"compute capability 8\.9.*quantization=int8"):
        Engine.from_config(tiny_config({"model.quantization": "fp8"}))


def test_the_doctor_names_a_missing_bitsandbytes(monkeypatch):
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    report = Report({}, 0)

    examine_machine(report, tiny_config({"model.quantization": "nf4"}).model)

    assert ["needs bitsandbytes" in each.cause for each in report.problems] == [True]


def test_perplexity_is_that_of_transformers_and_fewer_bits_diverge_more(tmp_path, monkeypatch):
    tokenizer = AutoTokenizer.from_pretrained(TINY)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    torch.manual_seed(0)
    network = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes))
    network.save_pretrained(tmp_path), tokenizer.save_pretrained(tmp_path)
    text = " ".join(map(str, range(400)))
    monkeypatch.setattr(perplexity, "topics", {"numbers": text})
    ids = tokenizer(text, return_tensors="pt").input_ids[:, :512]

    found = perplexity.score_quantizations(str(tmp_path), tiny_config().model, 1)

    stock = network(ids, labels=ids).loss.exp().item()
    assert found["none"]["perplexity"] == pytest.approx(stock, rel=1e-5)
    assert 0 == found["none"]["kl"] < found["int8"]["kl"] < found["fp8_emulated"]["kl"]


def test_a_function_that_cannot_be_compiled_still_runs(caplog):
    def uncompilable(module, rows):
        torch._dynamo.graph_break()
        return module(rows)

    fused, rows = Compiled(uncompilable), torch.tensor([-1.0, 2.0])

    assert [fused(torch.nn.ReLU(), rows).tolist() for _ in range(2)] == [[0, 2]] * 2
    assert caplog.text.count("torch.compile failed") == 1
