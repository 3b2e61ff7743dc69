"""Detectors through the real loader: tiny ones of each kind, and DETR's own weights."""

import json
import math
import string

import cv2
import numpy as np
import pytest
import scenes
import torch
import transformers as hf
from support import TINY, assert_within, real_weights

from onecanvas_ros import Config, Frame, OneCanvasError
from onecanvas_ros.memory.keyframes import full_image
from onecanvas_ros.objects import disk_cache
from onecanvas_ros.objects.classifier import CropClassifier
from onecanvas_ros.objects.crops import square_crop
from onecanvas_ros.objects.detectors import open_detector
from onecanvas_ros.objects.segmenter import Segmenter

DETR = "facebook/detr-resnet-50"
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
    detector = open_detector(Config(locate=settings, model={"device": "cpu", "dtype": "float32"}))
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
    with pytest.raises(OneCanvasError, match=r"takes 3\d tokens, and .* reads 32"):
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


def siglip(folder):
    import sentencepiece

    folder.mkdir()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a photo of a red mug on the bed", string.ascii_lowercase]),
        model_prefix=str(folder / "spiece"),
        vocab_size=30,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    tokenizer = hf.SiglipTokenizer(str(folder / "spiece.model"))
    text = {**TOWER, "vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": None}
    vision = {**TOWER, "image_size": 32, "patch_size": 16}
    network = hf.SiglipModel(hf.SiglipConfig(text_config=text, vision_config=vision)).eval()
    network.logit_scale.data.fill_(2), network.logit_bias.data.fill_(-3)
    images = hf.SiglipImageProcessor(size={"height": 32, "width": 32})
    processor = hf.SiglipProcessor(images, tokenizer)
    network.save_pretrained(folder), processor.save_pretrained(folder)
    return network, processor


def test_the_classifier_matches_the_stock_pass_and_caches_a_vocabulary(
    keyframe, tmp_path, monkeypatch
):
    monkeypatch.setattr(disk_cache, "cached_assets_path", lambda *_, **__: tmp_path)
    network, processor = siglip(tmp_path / "siglip")
    config = Config(locate={"classifier": str(tmp_path / "siglip")}, model={"dtype": "float32"})
    classifier, box = CropClassifier(config), (0.1, 0.2, 0.8, 0.6)

    logits = classifier.embed(NAMES) @ classifier.embed_crop(keyframe.photo, box)

    texts, crop = [f"a photo of a {each}." for each in NAMES], square_crop(keyframe.photo, box)
    inputs = processor(images=[crop], text=texts, padding="max_length", return_tensors="pt")
    with torch.no_grad():
        assert_within(
            logits, network(inputs.input_ids, inputs.pixel_values).logits_per_image[0], 1e-4
        )
    many = [f"{one}{other}" for one in "abcdefghi" for other in "abcdefghi"]
    first, later = classifier.embed(many), CropClassifier(config)
    later._text_features = None
    assert_within(later.embed(many), first, 0)


def test_the_segmenter_matches_the_stock_pass_at_half_size(keyframe, tmp_path):
    def shape(side):
        backbone = {
            "hidden_size": 8,
            "embed_dim_per_stage": [8, 16, 32, 64],
            "image_size": [side] * 2,
        }
        vision = {
            "backbone_config": {"model_type": "sam2_hiera_det_model", **backbone},
            "backbone_channel_list": [64, 32, 16, 8],
            "backbone_feature_sizes": [[side // by] * 2 for by in (4, 8, 16)],
        }
        decoder = {"mlp_dim": 16}
        return hf.Sam2Config(
            vision_config=vision,
            prompt_encoder_config={"image_size": side},
            mask_decoder_config=decoder,
        )

    torch.manual_seed(0)
    hf.Sam2Model(shape(1024)).save_pretrained(tmp_path)
    hf.Sam2ImageProcessor().save_pretrained(tmp_path)
    config = Config(locate={"segmenter": str(tmp_path)}, model={"dtype": "float32"})

    mask = Segmenter(config).mask(keyframe.photo, (0.25, 0.5, 0.75, 1.0))

    network = hf.Sam2Model.from_pretrained(tmp_path, config=shape(512)).eval()
    processor = hf.Sam2Processor(hf.Sam2ImageProcessor(size={"height": 512, "width": 512}))
    inputs = processor(
        full_image(keyframe.photo), input_boxes=[[[36, 48, 108, 96]]], return_tensors="pt"
    )
    with torch.no_grad():
        masks = network(**inputs, multimask_output=False).pred_masks
    stock_mask = processor.post_process_masks(masks, inputs.original_sizes)[0][0, 0].numpy()
    assert 0.05 < stock_mask.mean() < 0.95 and (mask == stock_mask).mean() > 0.99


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


@pytest.mark.slow
def test_detr_finds_the_lounges_backpack_and_couch_and_no_bed(data, run):
    lounge, folder = data / "hololens_lounge", real_weights(DETR)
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
