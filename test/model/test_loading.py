import threading
from concurrent.futures import ThreadPoolExecutor

import torch
import transformers
from depth_models import save_v2
from one_crate import save_detector
from support import tiny_config

from onecanvas_ros import Engine, Locator
from onecanvas_ros.depth.fallback import DepthFallback
from onecanvas_ros.model import cpu_kernels


def test_models_that_are_asked_for_at_once_load_in_turn(tmp_path, monkeypatch):
    """from_pretrained patches the default dtype and weight tying for the whole process."""
    cpu_kernels.packs_bfloat16()
    monkeypatch.setattr(cpu_kernels, "has_bfloat16", lambda: True)
    save_detector(tmp_path / "detector")
    settings = {"locate.model": str(tmp_path / "detector"), "model.dtype": "bfloat16"}
    config = tiny_config({**settings, "depth.model": str(save_v2(tmp_path / "depth"))})
    load, inside, overlaps = transformers.PreTrainedModel.from_pretrained.__func__, [], []
    met = threading.Event()

    def lingering(cls, *arguments, **options):
        inside.append(cls)
        overlaps.append(len(inside) - 1)
        if len(inside) > 1:
            met.set()
        met.wait(0.5)  # for another load to begin, if it can
        try:
            return load(cls, *arguments, **options)
        finally:
            inside.remove(cls)

    monkeypatch.setattr(transformers.PreTrainedModel, "from_pretrained", classmethod(lingering))
    loads = (
        lambda: Engine.from_config(config),
        Locator.from_config(config).load,
        DepthFallback(config).load,
    )
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda each: each(), loads))

    assert overlaps == [0, 0, 0]
    assert torch.get_default_dtype() == torch.float32
