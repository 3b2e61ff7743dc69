"""The GPU's own paths: recorded launches, fused kernels and quantized products."""

import dataclasses
import gc
import threading
import weakref

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from support import TINY, assert_within, observe_case, recorded_logits, step_logits, tiny_config
from transformers import Qwen3VLForConditionalGeneration

from onecanvas_ros import Engine, OneCanvasError, Query
from onecanvas_ros.core.errors import Code
from onecanvas_ros.model import decoder
from onecanvas_ros.model.quantization import unsupported_reason

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CASE = "situated_320x240"


def on_gpu(dtype="float32", **settings):
    own = {"device": "cuda", "dtype": dtype, **settings}
    return Engine.from_config(tiny_config({f"model.{key}": each for key, each in own.items()}))


def warm(engine, monkeypatch):
    monkeypatch.setattr(decoder, "COMPILED_WIDTH", 0)
    engine.warm_up()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-2), ("bfloat16", 0.3)])
@pytest.mark.parametrize("fused", [False, True])
def test_it_gives_the_golden_logits(dtype, tolerance, fused, monkeypatch, caplog):
    engine = on_gpu(dtype, compile=fused)
    warm(engine, monkeypatch)

    for name in (CASE, "markers_320x240"):
        engine.clear()
        query, expected = observe_case(engine, name)
        for _ in ("cold", "warm"):
            logits = step_logits(engine, query)[1]
            assert_within(logits[0], expected["logits"], tolerance)
            if dtype == "float32":
                assert_within(logits, expected["step_logits"], tolerance)
    if torch.utils._triton.has_triton():
        assert "torch.compile failed" not in caplog.text


def test_it_answers_without_triton(monkeypatch, caplog):
    torch._dynamo.reset()
    monkeypatch.setattr("torch._inductor.scheduler.has_triton", lambda: False)
    monkeypatch.setattr("torch._inductor.config.force_disable_caches", True)
    engine = on_gpu()
    warm(engine, monkeypatch)
    query, expected = observe_case(engine, CASE)

    assert_within(step_logits(engine, query)[1], expected["step_logits"], 2e-2)
    assert "torch.compile failed" in caplog.text


def test_batches_of_every_recorded_size_and_a_growing_cache_equal_the_cpu(engine):
    gpu = on_gpu()
    query = observe_case(engine, CASE)[0]
    observe_case(gpu, CASE)

    for repeats in ([1], [1, 3], [1, 2, 5, 9], [1] * 12, [20, 200], [1]):
        queries = [Query("Where is it? " * n, query.origin, max_new_tokens=2) for n in repeats]
        with recorded_logits(engine.model) as expected, recorded_logits(gpu.model) as found:
            engine.ask_many(queries)
            gpu.ask_many(queries)
        assert_within(torch.cat(found).cpu(), torch.cat(expected), 2e-2)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize(("form", "least"), [("int8", 0.99), ("fp8", 0.95), ("nf4", 0.8)])
def test_a_quantized_model_stays_near_the_golden_logits(form, least, fused, monkeypatch, caplog):
    if error := unsupported_reason(form, torch.device("cuda"), torch.bfloat16):
        pytest.skip(error.cause)
    engine = on_gpu("bfloat16", quantization=form, compile=fused)
    warm(engine, monkeypatch)
    query, expected = observe_case(engine, CASE)

    assert np.corrcoef(step_logits(engine, query)[1][0], expected["logits"])[0, 1] > least
    if torch.utils._triton.has_triton():
        assert "torch.compile failed" not in caplog.text


def test_adapters_are_merged_before_the_weights_are_quantized(tmp_path):
    torch.manual_seed(0)
    lora = LoraConfig(r=4, target_modules=["q_proj", "down_proj"], init_lora_weights=False)
    base = Qwen3VLForConditionalGeneration.from_pretrained(TINY, dtype=torch.float32)
    get_peft_model(base, lora).save_pretrained(tmp_path)
    merged = {"adapters": [str(tmp_path)]}
    engines = on_gpu(**merged), on_gpu(**merged, quantization="int8"), on_gpu()

    exact, *others = (step_logits(each, observe_case(each, CASE)[0])[1][0] for each in engines)

    quantized, unmerged = (np.linalg.norm(each - exact) for each in others)
    assert quantized < unmerged / 3


def test_an_engine_that_is_let_go_frees_its_weights_and_cache(monkeypatch):
    engine = on_gpu("bfloat16")
    warm(engine, monkeypatch)
    own = engine.model.decoder
    held = weakref.ref(own._kv_cache), weakref.ref(own._layers[0].gate_up_proj.weight)

    del engine, own
    gc.collect()

    assert [each() is None for each in held] == [True, True]


def test_it_records_while_another_thread_uses_the_gpu():
    engine, stop, sums = on_gpu(), threading.Event(), []
    query, expected = observe_case(engine, CASE)

    def busy():
        while not stop.is_set():
            sums.append(torch.ones(1000 * (1 + len(sums) % 999), device="cuda").mean().item())

    (other := threading.Thread(target=busy)).start()
    try:
        for _ in range(5):
            engine.model.drop_cache()
            assert engine.ask(query).text == expected["answer"]
        assert other.is_alive()
    finally:
        stop.set()
        other.join()
    assert_within(sums, 1, 1e-3)


def test_a_full_gpu_fails_one_query_and_not_the_next():
    engine = on_gpu()
    query, expected = observe_case(engine, CASE)
    engine.ask(query)
    engine.model.drop_cache()
    total = torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction(torch.cuda.memory_reserved() / total)
    try:
        hoard = []
        with pytest.raises(torch.OutOfMemoryError):
            while True:
                hoard.append(torch.empty(2**16, device="cuda"))
        with pytest.raises(OneCanvasError) as refusal:
            engine.ask(dataclasses.replace(query, question="Where is it? " * 200))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)

    assert refusal.value.code is Code.OUT_OF_MEMORY
    assert engine.ask(query).text == expected["answer"]
