"""Detectors through the real loader: tiny ones of each kind, and DETR's own weights."""

import json
import math
import os
import string

import cv2
import numpy as np
import pytest
import scenes
import torch
import transformers as hf
from huggingface_hub import try_to_load_from_cache
from support import ROOT, TINY, assert_within

from onecanvas_ros import Config, Frame, OneCanvasError
from onecanvas_ros.objects.detectors import open_detector

DETR = "facebook/detr-resnet-50"
MODELS = os.environ.get("ONECANVAS_TEST_MODELS", ROOT / ".venv" / "models")  # a hub cache
NAMES = "bed", "red mug"
TOWER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
SWIN = {
    "model_type": "swin",
    "embed_dim": 8,
    "depths": [1] * 4,
    "num_heads": [1] * 4,
    "out_indices": [2, 3, 4],
}
LAYERS = {"encoder_layers": 1, "decoder_layers": 2, "num_queries": 12}


def clip_tokenizer():
    letters = [each + end for end in ("", "</w>") for each in string.ascii_lowercase + ".,<|>"]
    vocabulary = {
        each: at for at, each in enumerate(["!", *letters, "<|startoftext|>", "<|endoftext|>"])
    }
    return hf.CLIPTokenizer(vocabulary, [], pad_token="!", model_max_length=32)


def owl(family):
    text = {
        **TOWER,
        "vocab_size": 65,
        "max_position_embeddings": 32,
        "bos_token_id": 63,
        "eos_token_id": 64,
    }
    vision = {**TOWER, "image_size": 64, "patch_size": 16}
    shape = getattr(hf, f"{family}Config")(
        text_config=text, vision_config=vision, projection_dim=16
    )
    network = getattr(hf, f"{family}ForObjectDetection")(shape)
    for each in (*network.box_head.parameters(), *network.class_head.parameters()):
        torch.nn.init.normal_(each, std=0.2)  # their own start saturates every box and score
    images = getattr(hf, f"{family}ImageProcessor")(size={"height": 64, "width": 64})
    return network, getattr(hf, f"{family}Processor")(images, clip_tokenizer())


def grounding_dino():
    words = ["[PAD]", "[UNK]", "[MASK]", "bed", "red", "mug", *map(str, range(1100))]
    # The network knows these three by BERT's numbers.
    words[101], words[102], words[1012] = "[CLS]", "[SEP]", "."
    text = {**TOWER, "model_type": "bert", "vocab_size": len(words)}
    shape = hf.GroundingDinoConfig(
        backbone_config=SWIN,
        text_config=text,
        d_model=32,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        **LAYERS,
    )
    network = hf.GroundingDinoForObjectDetection(shape)
    torch.nn.init.constant_(network.model.decoder.layer_norm.weight, 0.2)
    images = hf.GroundingDinoImageProcessor(size={"shortest_edge": 96, "longest_edge": 160})
    tokenizer = hf.BertTokenizer({each: at for at, each in enumerate(words)})
    return network, hf.GroundingDinoProcessor(images, tokenizer)


def omdet():
    shape = hf.OmDetTurboConfig(
        backbone_config=SWIN,
        text_config={
            **TOWER,
            "model_type": "clip_text_model",
            "vocab_size": 65,
            "eos_token_id": 64,
            "bos_token_id": 63,
        },
        apply_layernorm_after_vision_backbone=False,
        image_size=96,
        encoder_in_channels=[16, 32, 64],
        vision_features_channels=[32] * 3,
        decoder_num_layers=1,
        decoder_hidden_dim=32,
        num_queries=12,
        **dict.fromkeys(
            ("text_projection_in_dim", "text_projection_out_dim", "class_embed_dim"), 16
        ),
        **dict.fromkeys(("encoder_hidden_dim", "task_encoder_hidden_dim"), 32),
    )
    images = hf.DetrImageProcessor(size={"height": 96, "width": 96}, do_pad=False)
    return hf.OmDetTurboForObjectDetection(shape), hf.OmDetTurboProcessor(images, clip_tokenizer())


def saved(folder, make, *arguments):
    torch.manual_seed(0)
    network, processor = make(*arguments)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    settings = {"model": str(folder), "min_score": 0.01, "min_side_px": 96}
    detector = open_detector(Config(locate=settings, model={"device": "cpu"}))
    return detector, network.eval(), processor


@pytest.fixture(scope="module")
def keyframe():
    rgb = cv2.resize(np.random.default_rng(0).integers(0, 255, (6, 9, 3), np.uint8), (144, 96))
    memory = scenes.new_memory()
    memory.observe(Frame(rgb, np.ones((1, 1)), (99, 99, 72, 48), np.eye(4), 0))
    return memory.keyframes[0]


def stock(network, processor, keyframe, text, **options):
    """Scores, labels and boxes by the library's own recipe, from the best."""
    rgb = cv2.imdecode(np.frombuffer(keyframe.photo.jpeg, "u1"), cv2.IMREAD_COLOR)[..., ::-1].copy()
    with torch.no_grad():
        output = network(**processor(images=[rgb], text=[text], return_tensors="pt"))
    (found,) = processor.post_process_grounded_object_detection(
        output, threshold=0.01, target_sizes=[(96, 144)], **options
    )
    order = found["scores"].argsort(descending=True, stable=True).tolist()
    boxes = (found["boxes"] / torch.tensor([144, 96, 144, 96])).clamp(0, 1)
    return found["scores"][order], order, boxes[order], found, output


def assert_same(found, scores, boxes, labels):
    assert len(found) > 3
    for each in found:
        at = (
            (boxes - torch.tensor(each.box))
            .abs()
            .sum(dim=1)
            .add((scores - each.score).abs())
            .argmin()
        )
        assert_within([each.score, *each.box], [scores[at], *boxes[at]], 3e-3)
        assert each.label == labels[at]
    assert len(found) == len(scores)


@pytest.mark.parametrize("family", ["Owlv2", "OwlViT"])
def test_owl_matches_the_stock_pass_and_sees_each_frame_once(family, keyframe, tmp_path):
    detector, network, processor = saved(tmp_path, owl, family)
    detector.detect(keyframe, ("door",))
    getattr(detector._network, family.lower()).vision_model.forward = None

    found = detector.detect(keyframe, NAMES)

    scores, order, boxes, raw, _ = stock(
        network, processor, keyframe, [f"a photo of a {each}" for each in NAMES]
    )
    assert_same(found, scores, boxes, [NAMES[raw["labels"][at]] for at in order])
    assert detector.vocabulary is None
    with pytest.raises(OneCanvasError, match=r"takes 3\d tokens, and this detector reads 32"):
        detector.detect(keyframe, ("<|endoftext|>" * 2,))  # spelt out, as it is only text


def test_grounding_dino_gives_each_box_one_whole_name(keyframe, tmp_path):
    detector, network, processor = saved(tmp_path, grounding_dino)

    found = detector.detect(keyframe, NAMES)

    _, _, _, _, output = stock(network, processor, keyframe, list(NAMES))
    scores, words = output.logits[0][:, [1, 3, 4]].sigmoid().max(dim=1)  # [CLS] bed . red mug .
    centres, sizes = output.pred_boxes[0].split(2, dim=1)
    boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1).clamp(0, 1)
    kept = scores > 0.01
    assert_same(found, scores[kept], boxes[kept], [NAMES[min(each, 1)] for each in words[kept]])


def test_another_prompted_detector_matches_the_stock_pass(keyframe, tmp_path):
    detector, network, processor = saved(tmp_path, omdet)

    found = detector.detect(keyframe, NAMES)

    scores, order, boxes, raw, _ = stock(network, processor, keyframe, list(NAMES))
    assert_same(found, scores, boxes, [NAMES[raw["labels"][at]] for at in order])


def test_what_is_no_whole_detector_is_refused(keyframe, tmp_path):
    detector, *_ = saved(tmp_path, owl, "Owlv2")
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")

    with pytest.raises(OneCanvasError, match=r"Cannot load.*safetensors"):
        detector.detect(keyframe, NAMES)
    with pytest.raises(OneCanvasError, match="not an object detector"):
        open_detector(Config(locate={"model": str(TINY)}))


def test_an_unknown_word_lists_the_known_ones_before_any_weights_are_read(run, tmp_path):
    backbone = {"model_type": "resnet"}
    hf.DetrConfig(
        backbone_config=backbone, id2label={0: "N/A", 1: "couch", 2: "bed"}
    ).save_pretrained(tmp_path)
    hf.DetrImageProcessor().save_pretrained(tmp_path)
    bag = scenes.write(tmp_path / "bag", scenes.packets(scenes.room_frames()[:1]))

    status, out, errors = run("locate", bag, "bed, sofa", "--detector", tmp_path, "--json")

    assert (status, out) == (1, "")
    assert "does not know 'sofa'" in errors and errors.endswith("one of: bed, couch.\n")


def test_detr_finds_the_lounges_backpack_and_couch_and_no_bed(data, run):
    weights = try_to_load_from_cache(DETR, "model.safetensors", MODELS)
    if not isinstance(weights, str):
        pytest.skip(f"needs the weights of {DETR} in {MODELS}, which 'make test' fetches")
    lounge, folder = data / "hololens_lounge", weights.rpartition("/")[0]
    facts = json.loads((lounge / "facts.json").read_text())

    status, out, _ = run(
        "locate",
        lounge / "lounge_bag",
        "backpack, couch, bed",
        "--set",
        f"locate.model={folder}",
        "--json",
    )

    assert status == 0
    backpack, couch = json.loads(out)
    assert (backpack["label"], couch["label"]) == ("backpack", "couch")
    for known in facts["points"]:
        if known["label"] == "backpack":
            assert math.dist(backpack["position"], known["world"]) < 0.25
            assert (
                abs(math.degrees(backpack["bearing"]) - known["from_final_pose"]["bearing_deg"])
                < 10
            )
        elif known["label"] == "sofa seat":
            assert math.dist(couch["position"], known["world"]) < max(couch["size"]) / 2
    seen_m = np.concatenate([plain_points_m(each) for each in scenes.lounge_frames()])
    for each in (backpack, couch):
        *place_m, z_m = each["goal"]["position"]
        heights_m = seen_m[np.linalg.norm(seen_m[:, :2] - place_m, axis=1) < 0.3, 2]
        assert abs(z_m) < 0.03 and (np.abs(heights_m) < 0.05).sum() > 100
        assert not ((heights_m > 0.15) & (heights_m < 1.8)).any()


def plain_points_m(frame):
    rows, columns = np.mgrid[:360:3, :540:3]
    depth_m = frame.depth_m[rows, columns]
    local_m = frame.intrinsics.lift(columns, rows, depth_m)[depth_m > 0]
    return local_m @ frame.fixed_from_camera[:3, :3].T + frame.fixed_from_camera[:3, 3]
