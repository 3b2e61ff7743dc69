"""Names judged against the standing vocabulary, by a detector whose scores the test chooses."""

import dataclasses
import math

import cv2
import numpy as np
import pytest
import scenes
from scipy.special import expit
from support import assert_within

pytest.importorskip("embreex", reason="the simulator needs embreex")

from box_worlds import STEPS, Scene, block

from onecanvas_ros.core.geometry import level_matrix, pose_matrix, transform
from onecanvas_ros.memory.visibility import surface_of
from onecanvas_ros.objects import Detection
from onecanvas_ros.objects.render import crop_image
from onecanvas_ros.objects.upright import upright
from onecanvas_ros.objects.vocabulary import categories, meaning_of
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA

SOFA = block("seat", (2.4, -1.0, 0), (3.2, 1.0, 0.8))
ALONE = {"locate.classifier": "none", "locate.segmenter": "none"}


class Scored(Scene):
    """`logits` gives each kind of box its logit for some names; any other name gets -5."""

    vocabulary, min_score, usual_score = None, 0.05, 0.05

    def __init__(self, *things, settings=ALONE, **logits):
        super().__init__(*things, settings=settings)
        self.logits = logits
        self.names = sorted({name for each in logits.values() for name in each})

    def embed(self, names):
        return np.array([[*(each == own for own in self.names), 1.0] for each in names])

    def proposals(self, photo):
        (found,) = (
            self.boxes[each.stamp_ns] for each in self.memory.keyframes if each.photo is photo
        )
        rows = [
            [*(self.logits[each.label].get(n, -5) + 5 for n in self.names), -5] for each in found
        ]
        return np.reshape(rows, (-1, len(self.names) + 1)), np.reshape(
            [e.box for e in found], (-1, 4)
        )

    def detect(self, keyframe, names):
        embeddings, boxes = self.proposals(keyframe.photo)
        scores = expit(embeddings @ self.embed(names).T).max(axis=1)
        return [
            Detection(names[0], score, tuple(box), embedding)
            for score, box, embedding in zip(scores, boxes, embeddings, strict=True)
            if score > self.min_score
        ]


def test_a_name_asked_alone_loses_to_a_look_alike_and_not_to_its_synonym():
    scene = Scored(SOFA, seat={"bed": -1.5, "sofa": -0.3, "couch": -0.8}).look()

    assert scene.locate("bed") == []
    assert [each.label for each in scene.locate("settee, couches")] == ["settee", "couches"]
    assert len(Scored(SOFA, seat={"bed": -1.5}).look().locate("bed")) == 1


def test_the_measured_size_decides_between_look_alikes():
    scores = {"table lamp": -1.0, "floor lamp": -1.0}
    tall = block("lamp", (2.5, 0.5, 0), (2.8, 0.8, 1.6))

    scene = Scored(tall, lamp=scores).look()

    assert [each.label for each in scene.locate("table lamp, floor lamp, lamp")] == [
        "floor lamp",
        "lamp",
    ]


def test_a_person_on_a_poster_is_less_likely_than_one_in_the_room():
    person = meaning_of("person").category

    assert person.misfit((0.4, 0.01, 1.6), 1.7, True, False) > 3
    assert person.misfit((0.4, 0.3, 0.6), 1.3, False, False) == 0  # seated behind a desk


def test_colour_and_size_words_pick_among_objects_of_one_kind():
    small, large = (
        block("a", (2, -1.2, 0), (2.4, -0.8, 0.4)),
        block("b", (2, 0.2, 0), (2.8, 1.1, 0.7)),
    )
    red = {"box": 0, "red box": 0.3, "blue box": -1}
    blue = {"box": 0, "red box": -1, "blue box": 0.3}
    scene = Scored(small, large, a=red, b=blue).look()

    def sides(text):
        return [each.position_m[1] > 0 for each in scene.locate(text)]

    assert len(sides("box")) == 2
    assert (sides("red box"), sides("blue box"), sides("green box")) == ([False], [True], [])
    assert (sides("small box"), sides("biggest box")) == ([False], [True])


def test_without_a_network_the_detector_goes_on_alone_and_says_so(caplog):
    (sofa,) = Scored(SOFA, settings={}, seat={"sofa": 0}).look().locate("sofa")

    assert "less reliably without google/siglip" in caplog.text
    rgb = crop_image(sofa.crop)
    red, green, _ = rgb[len(rgb) // 2, rgb.shape[1] // 2].astype(int)
    assert red > 2 * green


def test_a_rolled_frame_is_turned_upright_and_its_surfaces_stay_where_they_are():
    rolled = scenes.seven(pose_matrix(BASE_FROM_CAMERA) @ level_matrix((0, 0, 0), 0.6))
    (keyframe,) = Scene(SOFA).look(STEPS[3:], mount=rolled).memory.keyframes

    view = upright(keyframe)

    assert abs(view.fixed_from_camera[2, 0]) < 1e-6 and view.fixed_from_camera[2, 1] < 0
    points_m = transform(view.fixed_from_camera, surface_of(view.photo).points_m())
    rgb = cv2.imdecode(np.frombuffer(view.photo.jpeg, "u1"), cv2.IMREAD_COLOR)[..., ::-1]
    rgb = cv2.resize(rgb, points_m.shape[1::-1]).astype(int)
    on_sofa = cv2.erode((rgb[..., 0] > 2 * rgb[..., 1]).astype("u1"), np.ones((5, 5))) > 0
    low_m, high_m = np.nanpercentile(points_m[on_sofa], (0, 100), axis=0)
    assert_within([low_m[0], low_m[1], high_m[1], high_m[2]], [2.4, -1, 1, 0.8], 0.15)
    level = dataclasses.replace(Scene(SOFA).look(STEPS[:1]).memory.keyframes[0])
    assert upright(level) is level


def test_the_vocabulary_has_each_name_once_and_sound_sizes():
    names = [name for each in categories() for name in each.names]

    assert len(names) == len(set(names)) > 300
    assert all(0 < each.size_m[0] < each.size_m[1] < math.inf for each in categories())
    assert meaning_of("long red dining tables").family == {"table", "dining table"}
    assert not meaning_of("toy car").category.top_m and meaning_of("red car").category.top_m
